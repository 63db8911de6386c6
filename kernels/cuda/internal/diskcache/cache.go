// Package diskcache keeps compiled kernels between runs. Processes share a directory without locks:
// a file appears whole or not at all, and carries a checksum. Whatever goes wrong is only a miss.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// variable is the environment variable that names the directory, or says "off".
	variable = "SKIFF_CUDA_CACHE"
	// defaultLimit holds some thousands of kernels. No benchmark chose it.
	defaultLimit = 256 << 20
	// trimsPerLimit is how often the directory is listed while as much as the limit is written.
	trimsPerLimit = 16
)

// ownFile matches entries, and what a killed writer left of one. The directory may hold other files too.
var ownFile = regexp.MustCompile(`^[0-9a-f]{64}\.cubin(-[0-9]+)?$`)

// Cache is a directory of entries. It is safe for concurrent use.
type Cache struct {
	dir   string // empty if the cache is off
	limit int64

	mu        sync.Mutex
	allowance int64 // bytes to write before the next trim
}

// Open returns the cache that the environment asks for.
func Open() *Cache {
	dir := os.Getenv(variable)
	if home, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(home, "skiff", "cuda")
	} else if dir == "off" {
		dir = ""
	}
	return &Cache{dir: dir, limit: defaultLimit}
}

// Get returns the entry for key, or else makes and stores it.
func (c *Cache) Get(key string, build func() ([]byte, error)) ([]byte, error) {
	if c.dir == "" {
		return build()
	}
	name := fmt.Sprintf("%x.cubin", sha256.Sum256([]byte(key)))
	if entry, found := c.read(name); found {
		return entry, nil
	}
	entry, err := build()
	if err == nil && c.write(name, entry) == nil {
		c.account(len(entry))
	}
	return entry, err
}

// checksum ends each file. It covers the name, so that no entry can pass for another.
func checksum(name string, entry []byte) []byte {
	sum := sha256.Sum256(append([]byte(name), entry...))
	return sum[:]
}

func (c *Cache) read(name string) ([]byte, bool) {
	path := filepath.Join(c.dir, name)
	file, err := os.ReadFile(path)
	size := len(file) - sha256.Size
	if err != nil || size < 0 || !bytes.Equal(file[size:], checksum(name, file[:size])) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // trim goes by this time
	return file[:size], true
}

func (c *Cache) write(name string, entry []byte) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(c.dir, name+"-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(slices.Concat(entry, checksum(name, entry)))
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(c.dir, name))
}

// account trims after the first write, and now and then from there on.
func (c *Cache) account(written int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.allowance -= int64(written + sha256.Size); c.allowance < 0 {
		c.allowance = c.limit / trimsPerLimit
		c.trim(c.limit - c.allowance)
	}
}

// trim keeps the entries used most recently, as many as fit.
func (c *Cache) trim(room int64) {
	listing, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, item := range listing {
		if file, err := item.Info(); err == nil && ownFile.MatchString(file.Name()) {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if room -= file.Size(); room < 0 {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}
