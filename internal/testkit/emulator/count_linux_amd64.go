//go:build !nocuda

package emulator

import (
	"path/filepath"

	"github.com/ebitengine/purego"
)

func readCount(dir, what string) (int, error) {
	handle, err := purego.Dlopen(filepath.Join(dir, library), purego.RTLD_NOW)
	if err != nil {
		return 0, err
	}
	var count func(string) int
	purego.RegisterLibFunc(&count, handle, "emulator_count")
	return count(what), nil
}
