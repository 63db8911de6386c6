//go:build !unix

package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// pendingFile stands in for that of renameio, which does not build on Windows.
type pendingFile struct {
	*os.File
	target string
}

func newDraft(target string) (pendingFile, error) {
	file, err := os.CreateTemp(filepath.Dir(target), ".draft")
	return pendingFile{file, target}, err
}

func (p pendingFile) CloseAtomicallyReplace() error {
	if err := errors.Join(p.Sync(), p.Close()); err != nil {
		return err
	}
	return os.Rename(p.Name(), p.target)
}

func (p pendingFile) Cleanup() error {
	p.Close()
	return os.RemoveAll(p.Name())
}
