//go:build unix

package atomicfile

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

func newDraft(target string) (*renameio.PendingFile, error) {
	draft, err := renameio.NewPendingFile(target,
		renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(target); err == nil {
		// Permissions mean the same only under the same group and owner. Each is kept if the process may set it.
		ids := old.Sys().(*syscall.Stat_t)
		_ = draft.Chown(-1, int(ids.Gid))
		_ = draft.Chown(int(ids.Uid), -1)
	}
	return draft, nil
}
