package nn

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"slices"
	"strings"
	"sync"
	"weak"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Params holds what a model learns, under the dotted names of a PyTorch state_dict.
//
// A first value depends on the seed and the name alone. An error in building is kept, and returned by Err and by
// every tape. Once the model is built, goroutines may share it for as long as none steps an optimiser, loads, or
// trains a layer that has buffers.
type Params[T constraints.Float] struct {
	*model
	prefix string // empty, or a dotted name and a dot
}

// model is what a Params shares with its Subs.
type model struct {
	h        *engine.Handle // whose stream orders every write to the entries
	seed     uint64
	entries  []*entry
	byName   map[string]*entry
	byMemory map[array.Memory]*entry
	err      error
	ledgers  sync.Pool // of closed tapes
}

// entry is a parameter or a buffer. Its value fills a block of memory, in row-major or column-major order.
type entry struct {
	name   string
	value  array.Array
	kind   entryKind
	states []weak.Pointer[state] // of its optimisers. One that is dropped takes its moments with it.
}

type entryKind uint8

const (
	learnt entryKind = iota
	learntByColumns
	buffer
	counter
)

func (e *entry) isLearnt() bool { return e.kind <= learntByColumns }

// NewParams returns an empty set of parameters, which will lie in the memory of res.
func NewParams[T constraints.Float](res *resources.Handle, seed uint64) *Params[T] {
	h := (*engine.Handle)(res)
	return &Params[T]{model: &model{
		h: h, seed: seed, byName: map[string]*entry{}, byMemory: map[array.Memory]*entry{}, err: array.Named("nn.NewParams", h.Check()),
	}}
}

var errNoParams = array.Errorf(array.ErrShape, "there are no parameters; make them with nn.NewParams")

func (p *Params[T]) made() bool { return p != nil && p.model != nil }

// Sub returns the part of p whose names begin with name and a dot. Its names, in All, [Save] and [Load], are relative to it.
func (p *Params[T]) Sub(name string) *Params[T] {
	if !p.made() || name == "" {
		return p
	}
	return &Params[T]{p.model, p.prefix + name + "."}
}

// New adds a parameter, and returns it. A nil init gives zeros. A name that is taken is an error.
func (p *Params[T]) New(name string, init Init[T], extents ...int) mdspan.View[T] {
	return p.add(name, learnt, init, extents)
}

// Buffer is New for what is saved, but not learnt.
func (p *Params[T]) Buffer(name string, init Init[T], extents ...int) mdspan.View[T] {
	return p.add(name, buffer, init, extents)
}

// newByColumns is New with column-major strides, so that the transpose is row-major. No value or file depends on that.
func (p *Params[T]) newByColumns(name string, init Init[T], extents ...int) mdspan.View[T] {
	return p.add(name, learntByColumns, init, extents)
}

// newCounter adds a scalar buffer that starts at 0, and that a checkpoint holds as an int64.
func (p *Params[T]) newCounter(name string) mdspan.View[T] { return p.add(name, counter, nil, nil) }

func (p *Params[T]) add(name string, kind entryKind, init Init[T], extents []int) mdspan.View[T] {
	if err := p.Err(); err != nil {
		return failedView[T](err)
	}
	e := &entry{name: p.prefix + name, kind: kind}
	var err error
	switch {
	case name == "":
		err = array.Errorf(array.ErrShape, "it needs a name")
	case p.byName[e.name] != nil:
		err = array.Errorf(array.ErrShape, "the name is taken; give each layer a Sub of its own")
	default:
		e.value, err = p.firstValue(e, init, slices.Clone(extents))
	}
	if err != nil {
		p.fail(fmt.Errorf("nn: the parameter %q: %w", e.name, err))
		return failedView[T](p.err)
	}
	p.entries, p.byName[e.name], p.byMemory[e.value.Memory] = append(p.entries, e), e, e
	return viewOf[T](e.value)
}

func (p *Params[T]) firstValue(e *entry, init Init[T], extents []int) (array.Array, error) {
	value, err := p.h.New(dtype.Of[T](), extents...)
	if err != nil {
		return value, err
	}
	if e.kind == learntByColumns {
		reversed := value.Transpose()
		value = value.Reshape(reversed.Extents()...).Transpose()
	}
	if init == nil {
		return value, nil
	}
	name := fnv.New64a()
	_, _ = name.Write([]byte(e.name))
	if err := cmp.Or(plan.Assign(p.h, value, ir.From(init(mix(p.seed, name.Sum64()), extents))), p.h.Stream().Sync()); err != nil {
		engine.Free(value.Memory)
		return value, err
	}
	return value, nil
}

// mix derives a seed from another and a number, by the output function of SplitMix64.
func mix(seed, n uint64) uint64 {
	scramble := func(z uint64) uint64 {
		z += 0x9e3779b97f4a7c15
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	return scramble(scramble(seed) ^ n)
}

// All yields the parameters and buffers under p, in the order in which they were added.
func (p *Params[T]) All() iter.Seq2[string, mdspan.View[T]] {
	return func(yield func(string, mdspan.View[T]) bool) {
		for name, e := range p.under() {
			if !yield(name, viewOf[T](e.value)) {
				return
			}
		}
	}
}

// under yields the entries under p, with their relative names.
func (p *Params[T]) under() iter.Seq2[string, *entry] {
	return func(yield func(string, *entry) bool) {
		for i := 0; p.made() && i < len(p.entries); i++ {
			if name, is := strings.CutPrefix(p.entries[i].name, p.prefix); is && !yield(name, p.entries[i]) {
				return
			}
		}
	}
}

// layerName is what errors call a layer of some kind that has its parameters in p, as in `nn.SAGE "conv1"`.
func (p *Params[T]) layerName(kind string) string {
	if !p.made() || p.prefix == "" {
		return "nn." + kind
	}
	return fmt.Sprintf("nn.%s %q", kind, strings.TrimSuffix(p.prefix, "."))
}

// fail keeps the first error in building the model.
func (p *Params[T]) fail(err error) {
	if p.made() && p.err == nil {
		p.err = err
	}
}

// Err returns the first error in building the model, under any Sub.
func (p *Params[T]) Err() error {
	if !p.made() {
		return errNoParams
	}
	return p.err
}

// Close frees what is under p, and what optimisers keep for it. After that, using it is ErrDevice.
func (p *Params[T]) Close() error {
	for _, e := range p.under() {
		engine.Free(e.value.Memory)
		for _, kept := range e.states {
			if s := kept.Value(); s != nil {
				freeAll(s.moments)
			}
		}
	}
	if p.made() && p.prefix == "" {
		p.fail(array.Errorf(array.ErrDevice, "the parameters are closed"))
	}
	return nil
}
