//go:build linux || windows

package executable

// permitted has nothing to ask, since these systems refuse with an error.
func permitted() error { return nil }
