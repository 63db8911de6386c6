package npy_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
)

// member is a file in an archive. forge, if there is one, changes what the archive says of it.
type member struct {
	name, contents string
	method         uint16
	forge          func(*zip.FileHeader)
}

func zipped(t testing.TB, members ...member) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for _, m := range members {
		packed := bytes.NewBufferString(m.contents)
		if m.method == zip.Deflate {
			packed = new(bytes.Buffer)
			w, err := flate.NewWriter(packed, flate.BestCompression)
			require.NoError(t, err)
			require.NoError(t, errors.Join(errorOf(w.Write([]byte(m.contents))), w.Close()))
		}
		h := &zip.FileHeader{
			Name: m.name, Method: m.method, CRC32: crc32.ChecksumIEEE([]byte(m.contents)),
			CompressedSize64: uint64(packed.Len()), UncompressedSize64: uint64(len(m.contents)),
		}
		if m.forge != nil {
			m.forge(h)
		}
		w, err := archive.CreateRaw(h)
		require.NoError(t, err)
		require.NoError(t, errorOf(packed.WriteTo(w)))
	}
	require.NoError(t, archive.Close())
	return file.String()
}

func opened(t *testing.T, path string) *npy.Archive {
	a, err := npy.OpenArchive(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

// readAll returns the first error in reading an archive's arrays.
func readAll(path string) error {
	a, err := npy.OpenArchive(path)
	if err != nil {
		return err
	}
	defer a.Close()
	for _, name := range a.Names() {
		if _, err := npy.ReadNamed[int64](a, name); err != nil {
			return err
		}
	}
	return nil
}

func TestStoredAndCompressedArchives(t *testing.T) {
	zeros := written(t, mdspan.Of(make([]uint8, 1<<22))) // which deflate as far as anything can
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		a := opened(t, files.Holding(t, zipped(t,
			member{"x.npy", fixture(t, "fortran"), method, nil},
			member{"folder/", "", zip.Store, nil},
			member{"folder/zeros.npy", zeros, method, nil},
			member{"bare", fixture(t, "scalar"), method, nil},
		)))
		assert.Equal(t, []string{"bare", "folder/zeros", "x"}, a.Names())
		assert.Equal(t, counting, printed(npy.ReadNamed[int64](a, "x")))
		assert.Equal(t, "2.5", printed(npy.ReadNamed[float64](a, "bare")))
		v, err := npy.ReadNamed[uint8](a, "folder/zeros")
		require.NoError(t, err)
		assert.Equal(t, zeros, written(t, v))

		assert.ErrorIs(t, errorOf(npy.ReadNamed[float32](a, "x")), npy.ErrType)
		assert.ErrorContains(t, errorOf(npy.ReadNamed[int64](a, "y")), `no array named "y", only ["bare" "folder/zeros" "x"]`)
		require.NoError(t, a.Close())
		assert.ErrorIs(t, errorOf(npy.ReadNamed[int64](a, "x")), fs.ErrClosed)
	}
	assert.ErrorContains(t, errorOf(npy.ReadNamed[int64](nil, "x")), "there is no archive")
	assert.ErrorIs(t, errorOf(npy.OpenArchive("absent.npz")), fs.ErrNotExist)
	assert.ErrorContains(t, errorOf(npy.OpenArchive("testdata")), "not a regular file")
}

func malformedArchives(t testing.TB) map[string]string {
	x, huge := fixture(t, "row_major"), describing("<i8", "(1000000,)")
	noise := make([]byte, 9000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	claiming := func(size int) func(*zip.FileHeader) {
		return func(h *zip.FileHeader) { h.UncompressedSize64 = uint64(size) }
	}
	one := func(contents string, method uint16, forge func(*zip.FileHeader)) string {
		return zipped(t, member{"x.npy", contents, method, forge})
	}
	return map[string]string{
		"":                           "it is no .npz archive",
		x:                            "it is one array",
		one(x, zip.Store, nil)[:250]: "is cut short",

		zipped(t, member{name: "x.npy"}, member{name: "x"}): `two arrays named "x"`,

		one(huge, zip.Store, nil):                                     "it ends after 0 of the 1000000 elements",
		one(huge, zip.Deflate, nil):                                   "it ends after 0 of the 1000000 elements",
		one(huge, zip.Store, claiming(8e6)):                           "cannot hold",
		one(huge, zip.Deflate, claiming(8e6)):                         "cannot hold",
		one(huge+string(noise), zip.Deflate, claiming(len(huge)+8e6)): "of the 1000000 elements",
		one(x+"more", zip.Deflate, nil):                               "more data follows",
		one(x+"more", zip.Deflate, claiming(len(x))):                  "the archive is damaged",
		one("text, and no array", zip.Store, nil):                     "it starts with",
		one(x, 12, nil):                                               "compressed otherwise than by deflate",

		one(x, zip.Store, func(h *zip.FileHeader) { h.CRC32++ }):                    "checksum error",
		one(x, zip.Store, func(h *zip.FileHeader) { h.Flags = 1 }):                  "it is encrypted",
		one("\x07", zip.Store, func(h *zip.FileHeader) { h.Method = zip.Deflate }):  "corrupt input",
		one(x, zip.Store, func(h *zip.FileHeader) { h.CompressedSize64 = 1 << 30 }): "cannot hold",
	}
}

func TestMalformedArchivesAreRefusedCheaply(t *testing.T) {
	for file, message := range malformedArchives(t) {
		path := files.Holding(t, file)
		files.RefusesCheaply(t, npy.ErrFormat, message, func() error { return readAll(path) })
	}
}

func TestWriteArchive(t *testing.T) {
	path, x := files.Holding(t, "old"), mdspan.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3)
	type lookalike struct{ mdspan.View[int32] }
	for message, refused := range map[string]map[string]mdspan.Array{
		"NumPy has no bfloat16":        {"a": x, "b": mdspan.Of([]mdspan.BFloat16{0})},
		`the array "b": Reshape`:       {"a": x, "b": x.Reshape(5)},
		"is the zero View":             {"a": mdspan.View[int8]{}},
		"is a <nil>, and must be":      {"a": nil},
		"lookalike, and must be an md": {"a": lookalike{x}},
		"has a NUL":                    {"a\x00b": x},
		"more than 65531 bytes":        {strings.Repeat("a", 65532): x},
		"is not UTF-8":                 {"\xff": x},
	} {
		assert.ErrorContains(t, npy.WriteArchive(path, refused), message)
		assert.Equal(t, "old", files.Contents(t, path))
	}

	arrays := map[string]mdspan.Array{"x": &x, "x.npy": x.Transpose(), "größe": x.Select(1, 1), "": mdspan.Of([]float32{})}
	require.NoError(t, npy.WriteArchive(path, arrays))
	first := files.Contents(t, path)
	require.NoError(t, npy.WriteArchive(path, arrays))
	assert.Equal(t, first, files.Contents(t, path))
	a := opened(t, path)
	assert.Equal(t, []string{"", "größe", "x", "x.npy"}, a.Names())
	assert.Equal(t, "[]", printed(npy.ReadNamed[float32](a, "")))
	assert.Equal(t, "[2 5]", printed(npy.ReadNamed[int32](a, "größe")))
	assert.Equal(t, "[[1 2 3] [4 5 6]]", printed(npy.ReadNamed[int32](a, "x")))
	assert.Equal(t, "[[1 4] [2 5] [3 6]]", printed(npy.ReadNamed[int32](a, "x.npy")))
}

func FuzzArchive(f *testing.F) {
	f.Add(zipped(f, member{"a.npy", fixture(f, "fortran"), zip.Store, nil}, member{"b.npy", fixture(f, "vector"), zip.Deflate, nil}))
	for file := range malformedArchives(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if err := readAll(files.Holding(t, file)); err != nil {
			require.True(t, errors.Is(err, npy.ErrFormat) || errors.Is(err, npy.ErrType), err)
		}
	})
}

func ExampleArchive() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "nodes.npz")

	fmt.Println(npy.WriteArchive(path, map[string]mdspan.Array{
		"x":      mdspan.Of([]float32{1, 2, 3, 4}, 2, 2),
		"labels": mdspan.Of([]int32{7, 8}),
	}))
	archive, err := npy.OpenArchive(path)
	if err != nil {
		panic(err)
	}
	defer archive.Close()
	fmt.Println(archive.Names())
	fmt.Println(npy.ReadNamed[int64](archive, "labels"))
	// Output:
	// <nil>
	// [labels x]
	// [7 8] <nil>
}
