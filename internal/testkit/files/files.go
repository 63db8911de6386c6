// Package files holds what the tests of file formats share.
//
// Only tests use it, and it may import any package.
package files

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Holding returns the path of a new file with those contents.
func Holding(t testing.TB, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

// Contents returns what a file holds.
func Contents(t testing.TB, path string) string {
	t.Helper()
	contents, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(contents)
}

// RefusesCheaply checks that read fails with that sentinel and message, and allocates little.
func RefusesCheaply(t testing.TB, sentinel error, message string, read func() error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := read()
	runtime.ReadMemStats(&after)
	assert.ErrorIs(t, err, sentinel, message)
	assert.ErrorContains(t, err, message)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10), message)
}
