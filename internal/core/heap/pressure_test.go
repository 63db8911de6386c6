package heap

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

const smallCapacity = 256 << 20

func onASmallMachine(t *testing.T) {
	capacity := Capacity
	Capacity = func() int64 { return smallCapacity }
	t.Cleanup(func() { Capacity = capacity })
	debug.FreeOSMemory()
}

func TestGarbageDoesNotOutgrowTheMachine(t *testing.T) {
	onASmallMachine(t)
	alive := make([]byte, smallCapacity*5/8)
	for range 40 {
		_, err := Make[byte](smallCapacity / 16)
		require.NoError(t, err)
		require.Less(t, metric("/memory/classes/heap/objects:bytes"), smallCapacity)
	}
	runtime.KeepAlive(alive)
}

func TestAFullHeapIsCollectedSeldom(t *testing.T) {
	onASmallMachine(t)
	alive := make([]byte, smallCapacity*7/8)
	before := metric("/gc/cycles/forced:gc-cycles")
	for range 16 {
		_, err := Make[byte](checkEvery)
		require.NoError(t, err)
	}
	const sixteenths = 16 * 16 * checkEvery / smallCapacity
	require.LessOrEqual(t, metric("/gc/cycles/forced:gc-cycles")-before, collectionsOfAPool*(sixteenths+1))
	runtime.KeepAlive(alive)
}
