//go:build unix

package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/core/atomicfile"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/sparse/graphio"
)

const nobody = 65534

func put(path, text string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// failHalfway fails with an error that, from the folder, would lead to a write in place.
func failHalfway(t *testing.T, path string) {
	t.Helper()
	require.ErrorIs(t, atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		return errors.Join(err, fs.ErrPermission)
	}), fs.ErrPermission)
}

// files returns the contents of each regular file under the working folder.
func files(t *testing.T) map[string]string {
	t.Helper()
	contents := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		contents[path] = string(data)
		return err
	}))
	return contents
}

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info
}

// dropRoot makes permissions count for the rest of a test that root runs.
func dropRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		require.NoError(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
	}
}

func TestAFailureChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	failHalfway(t, "a")
	assert.Empty(t, files(t))

	require.NoError(t, put("a", "old"))
	failHalfway(t, "a")
	assert.Panics(t, func() { _ = atomicfile.Write("a", func(io.Writer) error { panic("halfway") }) })
	assert.Equal(t, map[string]string{"a": "old"}, files(t))
}

// A limit on the size of files stands for a full disk.
func TestEachWriterSurvivesAFullDisk(t *testing.T) {
	t.Chdir(t.TempDir())
	edges := &graphio.EdgeList{Src: make([]int64, 100), Dst: make([]int64, 100), NumSrc: 1, NumDst: 1}
	old := map[string]string{"a.npy": "1", "a.csv": "2", "a.mtx": "3", "a.tsv.gz": "4"}
	for path, text := range old {
		require.NoError(t, put(path, text))
	}
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 16, Max: limit.Max}))
	errs := map[string]error{"a.npy": npy.WriteFile("a.npy", mdspan.Of(edges.Src))}
	for _, path := range []string{"a.csv", "a.mtx", "a.tsv.gz", "new.csv"} {
		errs[path] = graphio.WriteFile(path, edges)
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	for path, err := range errs {
		assert.ErrorIs(t, err, syscall.EFBIG)
		assert.ErrorContains(t, err, path+" was not written")
	}
	assert.Equal(t, old, files(t))
}

func TestPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o027))
	require.NoError(t, put("a", "new"))
	assert.Equal(t, fs.FileMode(0o640), stat(t, "a").Mode())

	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown("a", nobody, nobody))
	}
	before := stat(t, "a").Sys().(*syscall.Stat_t)
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o755} {
		require.NoError(t, os.Chmod("a", mode))
		require.NoError(t, put("a", "newer"))
		assert.Equal(t, mode, stat(t, "a").Mode())
	}
	after := stat(t, "a").Sys().(*syscall.Stat_t)
	assert.Equal(t, [2]uint32{before.Uid, before.Gid}, [2]uint32{after.Uid, after.Gid})
}

func TestLinksAreFollowed(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	require.NoError(t, os.MkdirAll("far/deep", 0o777))
	for link, target := range map[string]string{
		"door": "far/deep", "relative": "far/a", "absolute": root + "/far/a", "chain": "relative", "far/deep/up": "../a", "through": "door/../a",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	for _, path := range []string{"relative", "absolute", "chain", "door/up", "through", "door/../a"} {
		failHalfway(t, path) // while the link dangles
		assert.Empty(t, files(t), path)
		require.NoError(t, put(path, "old"))
		require.NoError(t, put(path, "new"))
		failHalfway(t, path)
		assert.Equal(t, map[string]string{"far/a": "new"}, files(t), path)
		require.NoError(t, os.Remove("far/a"))
	}
	assert.Equal(t, fs.ModeSymlink, stat(t, "relative").Mode().Type())
}

func TestBadPathsFailAsInCreate(t *testing.T) {
	dropRoot(t)
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.Symlink("loop", "loop"), os.WriteFile("read-only", []byte("old"), 0o444), os.Mkdir("closed", 0o555)))
	for _, path := range []string{"", ".", "absent/", "absent/a", "loop", "read-only", "read-only/a", "closed/a", strings.Repeat("n", 300)} {
		_, want := os.Create(path)
		require.Error(t, want, path)
		assert.Equal(t, want, put(path, "new"))
	}
	assert.Equal(t, map[string]string{"read-only": "old"}, files(t))
}

func TestAFileThatCanHaveNoDraft(t *testing.T) {
	dropRoot(t)
	t.Chdir(t.TempDir())
	longest := strings.Repeat("n", 255)
	require.NoError(t, errors.Join(os.Mkdir("closed", 0o777), put("closed/a", "the old one"), os.Chmod("closed", 0o555)))
	assert.NoError(t, put("closed/a", "new"))
	assert.NoError(t, put(longest, "long"))
	assert.Equal(t, map[string]string{"closed/a": "new", longest: "long"}, files(t))
	require.NoError(t, os.Chmod("closed", 0o777))
}

// In a sticky folder, such as /tmp, anyone may make a draft, but only a file's owner may replace the file.
func TestAFileInAStickyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.Chmod(".", fs.ModeSticky|0o777), put("a", "the old one"), os.Chmod("a", 0o666)))
	dropRoot(t)
	require.NoError(t, put("a", "new"))
	assert.Equal(t, map[string]string{"a": "new"}, files(t))
}

func TestAPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	reader, err := os.OpenFile("pipe", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, put("pipe", "new"))
	got, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "new", string(got))
}

// This is /dev/stdout when a shell has sent it to a file.
func TestTheNameOfAnOpenFile(t *testing.T) {
	t.Chdir(t.TempDir())
	held, err := os.Create("a")
	require.NoError(t, err)
	defer held.Close()
	before, name := stat(t, "a"), fmt.Sprint("/dev/fd/", held.Fd())
	require.NoError(t, os.Symlink(name, "stdout"))
	for _, path := range []string{name, "stdout"} {
		require.NoError(t, put(path, "new"))
		assert.True(t, os.SameFile(before, stat(t, "a")), path)
	}
	assert.Contains(t, files(t)["a"], "new")
}
