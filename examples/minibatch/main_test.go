package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources/comms"
)

func runOn(t *testing.T, w io.Writer, ranks int, o options) error {
	return comms.Run(t.Context(), ranks, func(c *comms.Communicator) error { return run(t.Context(), w, c, o) })
}

// The last batch of each epoch has 3 nodes, so one of 4 ranks gets none.
func TestFindsTheCommunitiesOnAnyNumberOfRanks(t *testing.T) {
	for _, ranks := range []int{1, 4} {
		var out strings.Builder
		require.NoError(t, runOn(t, &out, ranks, options{nodes: 1030, epochs: 12, device: "cpu"}))
		assert.Regexp(t, `\nepoch 12 of 12, 100%: loss .*\ntest accuracy: (0\.9\d\d|1\.000)\n$`, out.String())
	}
}

func TestBadFlags(t *testing.T) {
	assert.ErrorContains(t, runOn(t, io.Discard, 1, options{nodes: 15, epochs: 1, device: "cpu"}), "-nodes is 15")
	assert.ErrorContains(t, runOn(t, io.Discard, 1, options{nodes: 10, device: "cpu"}), "-epochs 0")
	assert.ErrorIs(t, runOn(t, io.Discard, 2, options{nodes: 10, epochs: 1, device: "abacus"}), mdspan.ErrDevice)
}
