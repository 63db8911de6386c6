package nn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/safetensors"
)

// The format of a checkpoint with optimisers. docs/checkpoints.md describes it, and every release must go on reading it.
const (
	formatVersion = "1"
	versionKey    = "skiff.version"
	trainingKey   = "skiff.training"
	statePrefix   = "__optimizers__."
)

// training is what the metadata holds under trainingKey.
type training struct {
	Seed       uint64           `json:"seed,string"`
	Optimizers []savedOptimizer `json:"optimizers"`
}

type savedOptimizer struct {
	Kind     string            `json:"kind"`
	Steps    uint64            `json:"steps"`
	Settings json.RawMessage   `json:"settings"`
	Updates  map[string]uint64 `json:"updates"` // the steps of each of its parameters, by name
}

func momentName(optimizer int, parameter, moment string) string {
	return statePrefix + strconv.Itoa(optimizer) + "." + parameter + "." + moment
}

// Save writes what is under p to a safetensors file. Without optimisers that is exactly a state_dict, which PyTorch loads.
// With them it also holds their state and settings, and p's seed, so that after [Load] training goes on with the same bits.
//
// If Save fails, the old file is left as it was.
func Save[T constraints.Float](path string, p *Params[T], optimizers ...Optimizer[T]) error {
	return array.Named("nn.Save", save(path, p, optimizers))
}

func save[T constraints.Float](path string, p *Params[T], optimizers []Optimizer[T]) (err error) {
	if err := checkGroups(p, optimizers); err != nil {
		return err
	}
	arrays := map[string]mdspan.Array{}
	for name, e := range p.under() {
		if strings.HasPrefix(name, statePrefix) {
			return array.Errorf(array.ErrShape, "the parameter %q has a name that is kept for optimisers", name)
		}
		if arrays[name], err = p.download(name, e.value, e.kind == counter); err != nil {
			return err
		}
	}
	metadata := map[string]string{"format": "pt"} // which some of PyTorch's loaders ask for
	if len(optimizers) > 0 {
		saved := training{Seed: p.seed, Optimizers: make([]savedOptimizer, len(optimizers))}
		for i, o := range optimizers {
			if saved.Optimizers[i], err = saveOptimizer(arrays, p, i, o); err != nil {
				return fmt.Errorf("optimiser %d: %w", i, err)
			}
		}
		text, _ := json.Marshal(saved) // which holds nothing that can fail
		metadata[versionKey], metadata[trainingKey] = formatVersion, string(text)
	}
	return safetensors.WriteFile(path, arrays, metadata)
}

// checkGroups returns the reason why p and the optimisers cannot share a checkpoint, if there is one.
func checkGroups[T constraints.Float](p *Params[T], optimizers []Optimizer[T]) error {
	if err := p.Err(); err != nil {
		return err
	}
	for i, given := range optimizers {
		var o *optimizer[T]
		if given != nil {
			o, _ = given.parts()
		}
		if o == nil {
			return errNoOptimizer
		}
		if !o.params.made() || o.params.model != p.model || !strings.HasPrefix(o.params.prefix, p.prefix) {
			return array.Errorf(array.ErrShape, "optimiser %d was made for parameters that are not under p", i)
		}
	}
	return p.h.Check()
}

func saveOptimizer[T constraints.Float](arrays map[string]mdspan.Array, p *Params[T], i int, given Optimizer[T]) (saved savedOptimizer, err error) {
	o, s := given.parts()
	saved = savedOptimizer{Kind: o.kind, Steps: o.steps, Updates: map[string]uint64{}}
	if err := s.check(); err != nil {
		return saved, err
	}
	if saved.Settings, err = json.Marshal(s); err != nil {
		return saved, err
	}
	for _, e := range o.params.under() {
		if !e.isLearnt() {
			continue
		}
		parameter, state := e.name[len(p.prefix):], cmp.Or(o.states[e], &state{})
		saved.Updates[parameter] = state.steps
		for j, moment := range state.moments {
			name := momentName(i, parameter, o.momentNames[j])
			if arrays[name], err = p.download(name, moment, false); err != nil {
				return saved, err
			}
		}
	}
	return saved, nil
}

// download returns a view that the host can read, as an int64 if it is a counter.
func (p *Params[T]) download(name string, a array.Array, isCounter bool) (mdspan.Array, error) {
	if a.Space() == "" && !isCounter {
		return viewOf[T](a), nil
	}
	elements, err := transfer.Read[T](p.h, a)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%q: %w", name, err)
	case isCounter:
		return mdspan.Scalar(new(int64(elements[0]))), nil
	}
	return mdspan.Of(elements).Reshape(a.Extents()...), nil
}
