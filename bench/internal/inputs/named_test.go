package inputs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGraphIsKeptUntilACaseNeedsNone(t *testing.T) {
	one, other := named("one", 8, 20), named("other", 8, 30)
	first := one.Get()
	dropIfIdle := WatchGraphs()
	other.Get()
	dropIfIdle()
	assert.Same(t, first, one.Get())
	WatchGraphs()()
	assert.NotSame(t, first, one.Get())
	assert.Equal(t, first, one.Get())
}
