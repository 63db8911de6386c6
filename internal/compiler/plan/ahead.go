package plan

import (
	"cmp"
	"runtime"
	"sync"

	"github.com/skiff/skiff/internal/backend/device"
)

// compileAhead compiles the kernels of a new plan side by side, on a device where that is slow.
func (p *plan) compileAhead(c *Call) error {
	compiler, slow := c.handle.Device().(device.SlowCompiler)
	if !slow {
		return nil
	}
	var launches []*launch
	for _, s := range p.stages {
		launches = appendLaunches(launches, s.step)
	}
	if len(launches) < 2 {
		return nil
	}
	var all sync.WaitGroup
	errs, turns := make([]error, len(launches)), make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, l := range launches {
		params := make([]uint64, len(l.params))
		for j, s := range l.params {
			params[j] = uint64(c.values[s])
		}
		turns <- struct{}{}
		all.Go(func() {
			errs[i] = compiler.CompileAhead(c.handle.Device().Prepare(l.kernel), params)
			<-turns
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}

// appendLaunches adds those that are sure to run, with sizes that are known once the call is bound.
func appendLaunches(launches []*launch, steps ...step) []*launch {
	for _, s := range steps {
		switch s := s.(type) {
		case *launch:
			launches = append(launches, s)
		case *verification:
			launches = appendLaunches(launches, s.explain...)
		}
	}
	return launches
}
