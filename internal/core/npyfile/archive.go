package npyfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/elements"
)

const (
	extension = ".npy"
	// maxDeflation is the most bytes that one deflated byte can stand for.
	maxDeflation  = 1032
	encryptedFlag = 1
)

// Archive is an open .npz file: a zip archive of .npy files.
type Archive struct {
	file    *os.File
	members map[string]*zip.File
}

// OpenArchive reads the list of arrays. Its errors, and those of the methods, name the file.
func OpenArchive(path string) (*Archive, error) {
	file, size, err := elements.Open(path)
	if err != nil {
		return nil, err
	}
	members, err := readDirectory(file, size)
	if err != nil {
		file.Close()
		return nil, array.Named(path, err)
	}
	return &Archive{file, members}, nil
}

func readDirectory(file io.ReaderAt, size int64) (map[string]*zip.File, error) {
	// The section keeps a wild offset from the system, whose complaint would pass for a fault of the disk.
	directory, err := zip.NewReader(io.NewSectionReader(file, 0, size), size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		start := make([]byte, len(magic))
		if n, _ := file.ReadAt(start, 0); string(start[:n]) == magic {
			return nil, fmt.Errorf("%w: it is one array, and no archive; read it with ReadFile", ErrFormat)
		}
		return nil, damaged(err, "it is no .npz archive, or is cut short")
	}
	members := map[string]*zip.File{}
	for _, member := range directory.File {
		if strings.HasSuffix(member.Name, "/") { // a folder
			continue
		}
		name := strings.TrimSuffix(member.Name, extension)
		if members[name] != nil {
			return nil, fmt.Errorf("%w: the archive has two arrays named %.80q", ErrFormat, name)
		}
		packed, unpacked := member.CompressedSize64, member.UncompressedSize64
		if packed > uint64(size) || member.Method == zip.Store && unpacked > packed || member.Method == zip.Deflate && unpacked/maxDeflation > packed {
			return nil, fmt.Errorf("%w: %.80q claims %d bytes, packed into %d, which an archive of %d cannot hold", ErrFormat, name, unpacked, packed, size)
		}
		members[name] = member
	}
	return members, nil
}

// damaged blames the archive for a failure, unless that has a cause of its own already.
func damaged(err error, what string) error {
	_, ofSystem := errors.AsType[*fs.PathError](err)
	if err == nil || ofSystem || errors.Is(err, ErrFormat) || errors.Is(err, ErrType) || errors.Is(err, array.ErrMemory) {
		return err
	}
	return fmt.Errorf("%w: %s: %w", ErrFormat, what, err)
}

// Names returns the names of the arrays, sorted.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.members)) }

// Has reports whether there is an array of that name.
func (a *Archive) Has(name string) bool { return a.members[name] != nil }

// Close closes the file. Closing again does nothing.
func (a *Archive) Close() error {
	if err := a.file.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

// ReadMember reads the header of an array, and has read read the rest.
func ReadMember[Result any](a *Archive, name string, read func(*Body) (Result, error)) (result Result, err error) {
	if !a.Has(name) {
		return result, array.Named(a.file.Name(), elements.Missing(name, a.Names()))
	}
	if result, err = readMember(a.members[name], read); err != nil {
		err = fmt.Errorf("%s: %.80q: %w", a.file.Name(), name, damaged(err, "the archive is damaged"))
	}
	return result, err
}

func readMember[Result any](member *zip.File, read func(*Body) (Result, error)) (result Result, err error) {
	if member.Flags&encryptedFlag != 0 || member.Method != zip.Store && member.Method != zip.Deflate {
		return result, fmt.Errorf("%w: it is encrypted, or compressed otherwise than by deflate; save it with numpy.savez or savez_compressed", ErrFormat)
	}
	r, err := member.Open()
	if err != nil {
		return result, err
	}
	defer r.Close()
	// Only inflating shows whether a compressed member is as large as it claims.
	body, err := Begin(Source{Reader: r, Whole: true, Size: int64(member.UncompressedSize64), Seen: member.Method == zip.Store})
	if err != nil {
		return result, err
	}
	return read(body)
}
