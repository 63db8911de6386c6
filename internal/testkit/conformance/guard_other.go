//go:build !unix && !windows

package conformance

// betweenGuards returns ordinary memory: guard pages are for generated code, which does not run here.
func betweenGuards(_ T, bytes, _ int) []byte { return make([]byte, bytes) }
