//go:build !linux

package conformance

import "github.com/skiff/skiff/mdspan"

// guarded returns ordinary memory: guard pages are for generated code, which runs on Linux alone.
func guarded[E mdspan.Number](_ T, n int, _ bool) []E { return make([]E, n) }
