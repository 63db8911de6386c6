package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
)

// Both classes are as common, and have the same atoms.
func TestFindsTheBond(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, 4, "cpu"))
	assert.Regexp(t, `\ntest accuracy: (0\.9\d\d|1\.000)\n$`, out.String())
}

func TestBadFlags(t *testing.T) {
	assert.ErrorContains(t, run(io.Discard, 0, "cpu"), "-epochs is 0")
	assert.ErrorIs(t, run(io.Discard, 1, "abacus"), mdspan.ErrDevice)
}
