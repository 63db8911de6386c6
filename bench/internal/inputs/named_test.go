package inputs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGraphIsKeptUntilACaseNeedsNone(t *testing.T) {
	one, other := named("one", 8, 20), named("other", 8, 30)
	first := one.Get()
	DropIdleGraphs()
	other.Get()
	DropIdleGraphs()
	assert.Same(t, first, one.Get())
	DropIdleGraphs()
	DropIdleGraphs()
	assert.NotSame(t, first, one.Get())
	assert.Equal(t, first, one.Get())
}
