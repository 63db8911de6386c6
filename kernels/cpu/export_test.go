package cpu

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/schedule"
)

// OpenWatched is Open with the chosen code path passed through wrap.
func OpenWatched(wrap func(nest.Compiler) nest.Compiler) (device.Device, error) {
	compiler, err := choosePath()
	if err != nil {
		return nil, err
	}
	return &host{path: compiler.Name(), threads: 1, scheduler: schedule.New(wrap(compiler), 1)}, nil
}
