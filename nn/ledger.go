package nn

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
)

// ledger is a tape's lists. A training tape leaves its own to the model's next one, since new memory is in no cache.
type ledger[T constraints.Float] struct {
	owned  []array.Memory
	blocks map[array.Memory]*block // the tracked ones. It is nil while nothing can be tracked.
	nodes  []node[T]
	spare  []*block
}

// takeLedger gives a training tape empty lists.
func (t *Tape[T]) takeLedger() {
	if t.params.made() {
		if l, found := t.params.ledgers.Get().(*ledger[T]); found {
			t.ledger = *l
			return
		}
	}
	t.blocks = map[array.Memory]*block{}
}

// leaveLedger gives up the lists of a tape that is closing. If the function of a Custom closes it, the sweep ends without a look at them.
func (t *Tape[T]) leaveLedger() {
	if t.closed || !t.training || !t.params.made() {
		return
	}
	for _, b := range t.blocks {
		*b = block{}
		t.spare = append(t.spare, b)
	}
	clear(t.owned)
	clear(t.blocks)
	clear(t.nodes)
	t.params.ledgers.Put(&ledger[T]{t.owned[:0], t.blocks, t.nodes[:0], t.spare})
}

func (l *ledger[T]) newBlock() (b *block) {
	last := len(l.spare) - 1
	if last < 0 {
		return new(block)
	}
	b, l.spare = l.spare[last], l.spare[:last]
	return b
}
