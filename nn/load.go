package nn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan/safetensors"
)

// Load reads what is under p from a file of [Save], or from a state_dict that PyTorch saved as safetensors.
// It matches by name, converts between float types, and changes everything or nothing. If names are missing, left over
// or of another shape, the error lists them, and is ErrShape.
//
// The optimisers are those of Save, in the same order. Each gets its state and its settings, and p gets the seed that
// its dropout depends on. The state of optimisers that are not given is ignored.
func Load[T constraints.Float](path string, p *Params[T], optimizers ...Optimizer[T]) error {
	const operator = "nn.Load"
	if err := checkGroups(p, optimizers); err != nil {
		return array.Named(operator, err)
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return array.Named(operator, err)
	}
	defer file.Close()
	l := loading[T]{Params: p, file: file, unread: map[string]bool{}}
	defer func() { freeAll(l.staged) }()
	return array.Named(operator+": "+path, l.load(optimizers))
}

// loading is one call of Load. It stages all that it reads on the device, and only then changes anything.
type loading[T constraints.Float] struct {
	*Params[T]
	file   *safetensors.File
	unread map[string]bool // the names in the file

	staged  []array.Array
	commits []func() error

	missing, leftOver, misshapen []string
	failure                      error // of any other kind
}

func (l *loading[T]) load(optimizers []Optimizer[T]) error {
	if version, has := l.file.Metadata()[versionKey]; has && version != formatVersion {
		return array.Errorf(safetensors.ErrFormat, "the checkpoint has version %.20q, and this release of Skiff reads version %s", version, formatVersion)
	}
	for _, name := range l.file.Names() {
		l.unread[name] = true
	}
	for name, e := range l.under() {
		value := l.stage(name, e)
		l.commits = append(l.commits, func() error { return plan.Assign(l.h, flat(e.value), ir.Leaf(flat(value), 0)) })
	}
	weights := len(l.staged)
	if len(optimizers) > 0 {
		if err := l.stageTraining(optimizers); err != nil {
			return err
		}
	}
	if err := cmp.Or(l.failure, l.mismatch(), l.h.Stream().Sync()); err != nil {
		return err
	}
	l.staged = l.staged[:weights] // the rest become the optimisers' own
	for _, commit := range l.commits {
		if err := commit(); err != nil {
			return err
		}
	}
	return l.h.Stream().Sync()
}

// stage returns the file's tensor of some name, with the type and layout of e. If it cannot, it notes why.
func (l *loading[T]) stage(name string, e *entry) (staged array.Array) {
	if !l.unread[name] {
		l.missing = append(l.missing, fmt.Sprintf("%q", name))
		return staged
	}
	if delete(l.unread, name); l.failure != nil {
		return staged
	}
	host, err := l.read(name, e.kind == counter)
	if l.failure = cmp.Or(err, e.value.Check(name)); l.failure != nil {
		return staged
	}
	if !slices.Equal(host.Extents(), e.value.Extents()) {
		l.misshapen = append(l.misshapen, fmt.Sprintf("%q is %s, not %s", name, host.Shape(), e.value.Shape()))
		return staged
	}
	if staged, l.failure = l.h.NewUnzeroed(dtype.Of[T](), host.Len()); l.failure != nil {
		return staged
	}
	staged, l.staged = laidOut(staged, &e.value), append(l.staged, staged)
	s := engine.Scratch{Handle: l.h}
	defer s.Release()
	resident, err := transfer.Resident(&s, host)
	l.failure = cmp.Or(err, plan.Assign(l.h, staged, ir.NewCast(staged.Type, ir.Leaf(resident, 0))))
	return staged
}

// read returns a tensor as T, or as whichever wider type holds it.
func (l *loading[T]) read(name string, isCounter bool) (array.Array, error) {
	own, err := safetensors.Read[T](l.file, name)
	switch {
	case !errors.Is(err, safetensors.ErrType):
		return array.From(own), err
	case isCounter:
		count, err := safetensors.Read[int64](l.file, name)
		return array.From(count), err
	}
	wide, err := safetensors.Read[float64](l.file, name)
	return array.From(wide), err
}

func (l *loading[T]) stageTraining(optimizers []Optimizer[T]) error {
	var saved training
	if text, has := l.file.Metadata()[trainingKey]; has {
		if err := json.Unmarshal([]byte(text), &saved); err != nil {
			return array.Errorf(safetensors.ErrFormat, "%s: %w", trainingKey, err)
		}
	}
	if len(saved.Optimizers) == 0 {
		return array.Errorf(array.ErrShape, "the file has only weights; load it without optimisers, or give them to Save too")
	}
	if len(saved.Optimizers) < len(optimizers) {
		return array.Errorf(array.ErrShape, "the file has the state of %d optimisers, and %d were given", len(saved.Optimizers), len(optimizers))
	}
	for i, o := range optimizers {
		if err := l.stageOptimizer(i, o, saved.Optimizers[i]); err != nil {
			return fmt.Errorf("optimiser %d: %w", i, err)
		}
	}
	l.commits = append(l.commits, func() error {
		l.seed = saved.Seed
		return nil
	})
	return nil
}

func (l *loading[T]) stageOptimizer(i int, given Optimizer[T], saved savedOptimizer) error {
	o, s := given.parts()
	if saved.Kind != o.kind {
		return array.Errorf(array.ErrShape, "it is %s, and the file has the state of %.20q", o.kind, saved.Kind)
	}
	trial := s.blank()
	if err := cmp.Or(json.Unmarshal(saved.Settings, trial), trial.check()); err != nil {
		return array.Errorf(safetensors.ErrFormat, "its settings: %w", err)
	}
	for _, e := range o.params.under() {
		if !e.isLearnt() {
			continue
		}
		parameter := e.name[len(l.prefix):]
		steps, has := saved.Updates[parameter]
		if delete(saved.Updates, parameter); !has {
			l.missing = append(l.missing, fmt.Sprintf("%q in optimiser %d", parameter, i))
		}
		loaded := state{steps: steps}
		if steps > 0 && !o.momentsOptional || l.unread[momentName(i, parameter, o.momentNames[0])] {
			for _, moment := range o.momentNames {
				loaded.moments = append(loaded.moments, l.stage(momentName(i, parameter, moment), e))
			}
		}
		l.commits = append(l.commits, func() error {
			freeAll(o.stateOf(e).moments)
			*o.stateOf(e) = loaded
			return nil
		})
	}
	for _, parameter := range slices.Sorted(maps.Keys(saved.Updates)) {
		l.leftOver = append(l.leftOver, fmt.Sprintf("%.200q in optimiser %d", parameter, i))
	}
	l.commits = append(l.commits, func() error {
		o.steps = saved.Steps
		return json.Unmarshal(saved.Settings, s)
	})
	return nil
}

// mismatch lists the names that do not fit, if there are any.
func (l *loading[T]) mismatch() error {
	for _, name := range l.file.Names() {
		if l.unread[name] && !strings.HasPrefix(name, statePrefix) {
			l.leftOver = append(l.leftOver, fmt.Sprintf("%.200q", name))
		}
	}
	var clauses []string
	list := func(heading string, names []string) {
		const shown = 100
		if len(names) > shown {
			names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
		}
		if len(names) > 0 {
			clauses = append(clauses, heading+strings.Join(names, ", "))
		}
	}
	list("missing from the file: ", l.missing)
	list("left over in it: ", l.leftOver)
	list("of another shape: ", l.misshapen)
	switch {
	case clauses == nil:
		return nil
	case len(l.staged) == 0 && l.missing == nil && l.misshapen == nil:
		clauses = append(clauses, "p has no parameters, so build its layers before Load")
	case l.missing != nil && l.leftOver != nil:
		clauses = append(clauses, "a layer takes its name from Params.Sub")
	}
	return array.Errorf(array.ErrShape, "%s", strings.Join(clauses, "; "))
}
