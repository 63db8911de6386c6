// Package atomicfile writes a file so that a failure leaves the old one as it was.
//
// The contents go to a draft in the same folder, which then takes the file's name.
//
// It may import only other packages of internal/core.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Write creates or replaces the file at path with what write produces. Like os.Create, it follows symbolic links,
// keeps permissions, obeys the umask, and refuses a read-only file.
//
// What cannot be replaced is written in place: a pipe, a device, or a file whose folder does not allow it.
// The last may show only once the draft is complete, so write can be called twice.
func Write(path string, write func(io.Writer) error) error {
	if target, found := replaceable(path); found {
		switch refused, err := replace(target, write); {
		case err == nil:
			return nil
		case !refused:
			return fmt.Errorf("%s was not written: %w", path, err)
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// replaceable returns the name behind path, if that is free or a regular file that may be written.
// For a bad path it finds none, and leaves os.Create to say why.
func replaceable(path string) (target string, found bool) {
	switch old, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return followLinks(path)
	case err != nil || !old.Mode().IsRegular():
		return "", false
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0) // a rename would not ask the file's permissions
	if err != nil {
		return "", false
	}
	file.Close()
	return followLinks(path)
}

const maxLinks = 255

// followLinks is filepath.EvalSymlinks for a file that need not exist. It finds nothing behind a name such as
// /dev/stdout, which stands for an open file: whoever holds that would never see a replacement.
func followLinks(path string) (target string, found bool) {
	for range maxLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil || name == "" || folder == "/dev/fd" || strings.HasPrefix(folder, "/proc/") {
			break
		}
		target = filepath.Join(folder, name)
		if path, err = os.Readlink(target); err != nil {
			return target, true
		}
		if !filepath.IsAbs(path) {
			path = folder + string(filepath.Separator) + path // Join would cancel a .. against a link
		}
	}
	return "", false
}

// replace reports as refused a failure that a write in place may not have.
func replace(target string, write func(io.Writer) error) (refused bool, err error) {
	draft, err := newDraft(target)
	if err != nil {
		return isRefusal(err), err
	}
	defer draft.Cleanup() //nolint:errcheck // the error that led here says more
	if err := write(draft); err != nil {
		return false, err
	}
	err = draft.CloseAtomicallyReplace()
	_, renaming := errors.AsType[*os.LinkError](err)
	return renaming && isRefusal(err), err
}

// isRefusal tells a folder that allows no draft or no rename from a fault, such as a full disk.
func isRefusal(err error) bool {
	return errors.Is(err, fs.ErrPermission) ||
		errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EBUSY) || // the file is mounted by itself
		errors.Is(err, syscall.ENAMETOOLONG) // the draft's name is the longer one
}
