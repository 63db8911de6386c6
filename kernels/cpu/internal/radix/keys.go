package radix

import "unsafe"

type word interface{ uint32 | uint64 }

// item is an element of a line.
type item[K, P word] struct {
	key      K
	position P
}

// coding is a device.Coding in the size of the keys.
type coding[K word] struct{ flip, infinity K }

func signBit[K word]() K { return ^(^K(0) >> 1) }

// negative is all ones if the highest bit of x is set, and otherwise 0.
func negative[K word](x K) K { return -(x >> (8*unsafe.Sizeof(x) - 1)) }

func (c coding[K]) isNaN(value K) bool { return c.infinity != 0 && value&^signBit[K]() > c.infinity }

func (c coding[K]) key(value K) K {
	if value ^= c.flip; c.infinity == 0 {
		return value
	}
	sign, magnitude := -(value >> (8*unsafe.Sizeof(value) - 1)), value<<1>>1
	key := (magnitude ^ sign) - sign
	if magnitude > c.infinity {
		key = c.infinity + 1
	}
	return key ^ 1<<(8*unsafe.Sizeof(value)-1)
}

// encode makes the items of some values, whose positions start at first. It returns their least and greatest key.
func encode[K, P word](c coding[K], items []item[K, P], values []K, first int) (low, high K) {
	low, items = ^K(0), items[:len(values)]
	for i, value := range values {
		key := c.key(value)
		items[i] = item[K, P]{key, P(first + i)}
		low, high = min(low, key), max(high, key)
	}
	return low, high
}

// decode writes the values of some items of a line. Only a zero and a NaN are read from there, since in a long line
// each read would miss the cache.
func decode[K, P word](c coding[K], values []K, items []item[K, P], line []K) {
	values = values[:len(items)]
	switch {
	case len(line) <= cachedLine:
		for i, it := range items {
			values[i] = line[it.position]
		}
	case c.infinity == 0:
		for i, it := range items {
			values[i] = it.key ^ c.flip
		}
	default:
		top := signBit[K]()
		for i, it := range items {
			sign := negative(it.key ^ top)
			magnitude := (it.key ^ top ^ sign) - sign
			if values[i] = magnitude | (sign^c.flip)&top; magnitude-1 >= c.infinity {
				values[i] = line[it.position]
			}
		}
	}
}

func keyRange[K, P word](items []item[K, P]) (low, high K) {
	low = ^K(0)
	for _, it := range items {
		low, high = min(low, it.key), max(high, it.key)
	}
	return low, high
}
