package graphio

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
)

// ReadFile reads the file at path. One that is named *.mtx or starts with the MatrixMarket banner is read as by
// [ReadMatrixMarket], and any other as by [ReadEdgeList]. Its errors name the file.
func ReadFile(path string, opts ...Option) (*EdgeList, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, array.Named("graphio.ReadFile", err)
	}
	defer f.Close()

	edges, err := read(f, opts, func(lines *lineReader, o options) (*EdgeList, error) {
		if extension, _ := extensionOf(path); extension == ".mtx" || isBanner(lines.peek()) {
			return readMatrixMarket(lines, o)
		}
		return readEdgeList(lines, o)
	})
	if err != nil {
		return nil, fmt.Errorf("graphio.ReadFile: %s: %w", path, err)
	}
	return edges, nil
}

func read(r io.Reader, opts []Option, parse func(*lineReader, options) (*EdgeList, error)) (*EdgeList, error) {
	o, err := newOptions(opts)
	if err != nil {
		return nil, err
	}
	plain, err := textOf(r)
	if err != nil {
		return nil, err
	}
	return parse(newLineReader(plain), o)
}

// extensionOf returns the extension that names a file's format, and whether .gz follows it.
func extensionOf(path string) (extension string, gzipped bool) {
	path, gzipped = strings.CutSuffix(strings.ToLower(path), ".gz")
	return filepath.Ext(path), gzipped
}
