//go:build amd64 && !nocuda

package shared

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/toolkit"
)

// SIGKILL takes no handler, so a call that reaches libc fails.
const handlerSetter = `#include <signal.h>
extern "C" int calls_that_reach_libc() {
  struct sigaction action = {};
  return (signal(SIGKILL, SIG_IGN) == SIG_ERR) + (sigaction(SIGKILL, &action, nullptr) != 0);
}`

func TestHandlersAreKeptHoweverALibraryWasLinked(t *testing.T) {
	for _, flag := range []string{"-Wl,-z,lazy", "-Wl,-z,relro,-z,now", "-fno-plt"} {
		path := filepath.Join(t.TempDir(), "libsetter.so")
		toolkit.BuildLibrary(t, path, handlerSetter, flag)
		l, err := Load(path)
		require.NoError(t, err)
		count := l.Proc("calls_that_reach_libc")
		require.Equal(t, 2, count.Call(), flag)
		require.NoError(t, l.KeepSignalHandlers())
		require.Zero(t, count.Call(), flag)
	}
}
