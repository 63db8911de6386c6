package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
)

// One who knew every community would reach 0.905.
func TestPredictsUnseenFriendships(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, 40, "cpu"))
	assert.Regexp(t, `\ntest AUC: 0\.(8[5-9]|9[01])\d\n$`, out.String())
}

func TestBadFlags(t *testing.T) {
	assert.ErrorContains(t, run(io.Discard, 0, "cpu"), "-epochs is 0")
	assert.ErrorIs(t, run(io.Discard, 1, "abacus"), mdspan.ErrDevice)
}
