// Package npy reads and writes views as NumPy's .npy files, and as .npz archives of them.
//
// Of Skiff's packages, it may import only mdspan and those of internal/core.
package npy

import "github.com/skiff/skiff/internal/core/npyfile"

// An error that is about what a file holds wraps one of these.
var (
	ErrFormat = npyfile.ErrFormat // it is damaged, cut short, or something else
	ErrType   = npyfile.ErrType   // its elements do not fit the type asked for
)
