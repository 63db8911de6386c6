package cuda

import (
	"cmp"
	"runtime"
	"sync"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/kernels/cuda/internal/program"
)

// unloadBatch is how many modules share the wait that unloading needs. No benchmark chose it.
const unloadBatch = 64

// function is a program.Function. Its module stays loaded while it is reachable or queued.
type function struct {
	handle driver.Function
	_      *byte // Go packs tiny objects without pointers together, and one that lives holds back the others' cleanups
}

// modules is the code that a GPU holds.
type modules struct {
	scope driver.Scope

	mu      sync.Mutex
	loaded  map[driver.Module]struct{} // nil once closed
	retired []driver.Module            // those of loaded that nothing can launch again
}

func (m *modules) load(cubin []byte) (*function, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loaded == nil {
		return nil, errClosed
	}
	f := new(function)
	return f, m.scope.Do(func(d driver.Driver) error {
		if err := m.unloadRetired(d); err != nil {
			return err
		}
		module, err := d.Load(cubin)
		if err != nil {
			return err
		}
		m.loaded[module] = struct{}{}
		runtime.AddCleanup(f, m.retire, module)
		f.handle, err = d.Lookup(module, program.Entry)
		return err
	})
}

func (m *modules) retire(module driver.Module) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired = append(m.retired, module)
}

func (m *modules) unloadRetired(d driver.Driver) error {
	if len(m.retired) < unloadBatch {
		return nil
	}
	err := d.SyncContext() // any stream may still have one of them queued
	for _, module := range m.retired {
		err = cmp.Or(err, d.Unload(module))
		delete(m.loaded, module)
	}
	m.retired = nil
	return err
}

// close follows the Close of the last stream, so nothing is queued.
func (m *modules) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	loaded := m.loaded
	m.loaded = nil
	return m.scope.Do(func(d driver.Driver) (err error) {
		for module := range loaded {
			err = cmp.Or(err, d.Unload(module))
		}
		return err
	})
}
