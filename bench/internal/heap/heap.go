// Package heap is the top-k that a Go programmer would write by hand.
//
// It may import any package but those of internal/testkit.
package heap

// Entry is a value, and where it stood.
type Entry struct {
	Value    float32
	Position int32
}

func (a Entry) after(b Entry) bool {
	return a.Value > b.Value || a.Value == b.Value && a.Position > b.Position
}

// Heap is room for k entries, with the greatest on top.
type Heap []Entry

// Least returns the k least values in ascending order. There must be as many.
func (h Heap) Least(values []float32) []Entry {
	for i := range h {
		h[i] = Entry{values[i], int32(i)}
	}
	for i := len(h)/2 - 1; i >= 0; i-- {
		h.sink(i, h[i])
	}
	top := h[0].Value
	for i := len(h); i < len(values); i++ {
		if values[i] < top {
			h.sink(0, Entry{values[i], int32(i)})
			top = h[0].Value
		}
	}
	for end := len(h) - 1; end > 0; end-- {
		last := h[end]
		h[end] = h[0]
		h[:end].sink(0, last)
	}
	return h
}

// sink puts e at place i, or as far below as it belongs.
func (h Heap) sink(i int, e Entry) {
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].after(h[child]) {
			child++
		}
		if !h[child].after(e) {
			break
		}
		h[i] = h[child]
	}
	h[i] = e
}
