package array

import (
	"cmp"
	"slices"
)

// searchBudget bounds the search for a shared element. Past it, overlap is assumed.
// Slices and transposes of one array take a few steps.
const searchBudget = 1 << 16

// Overlaps reports whether a and b share a byte.
func Overlaps(a, b *Array) bool {
	aFirst, aEnd := a.bytes()
	bFirst, bEnd := b.bytes()
	if aFirst >= bEnd || bFirst >= aEnd || aFirst == aEnd || bFirst == bEnd || a.Space() != b.Space() {
		return false
	}
	// Walk up from a's first byte and down from b's last: the walks meet if their lengths add up to the gap.
	var room [2*MaxRank + 1]step
	steps := append(room[:0], step{1, a.Type.Size() + b.Type.Size() - 2})
	steps = b.appendSteps(a.appendSteps(steps, a.Type.Size()), b.Type.Size())
	budget := searchBudget
	return reachable(longestFirst(steps), int(bEnd-1-aFirst), &budget)
}

// SelfOverlaps reports whether two indices of l lead to the same element.
func (l *Layout) SelfOverlaps() bool {
	if l.IsRowMajor() {
		return false
	}
	var room, scratch [MaxRank]step
	steps := longestFirst(l.appendSteps(room[:0], 1))
	budget := searchBudget
	for i, first := range steps {
		// Some steps forward along this axis must be undone by steps either way along the later ones.
		trial, reach := append(scratch[:0], step{first.length, first.count - 1}), 0
		for _, s := range steps[i+1:] {
			trial, reach = append(trial, step{s.length, 2 * s.count}), reach+s.length*s.count
		}
		if first.length == 0 || reachable(trial, reach-first.length, &budget) {
			return true
		}
	}
	return false
}

// bytes returns the range of addresses that a lies within.
func (a *Array) bytes() (first, end uint64) {
	low, high := a.Span()
	return a.Data.Address() + uint64(low*a.Type.Size()), a.Data.Address() + uint64((high+1)*a.Type.Size())
}

// step is a move of a fixed length that may be made up to count times.
type step struct{ length, count int }

func (l *Layout) appendSteps(steps []step, unit int) []step {
	for axis, extent := range l.Extents() {
		if stride := l.Stride[axis]; extent > 1 {
			steps = append(steps, step{max(stride, -stride) * unit, extent - 1})
		}
	}
	return steps
}

func longestFirst(steps []step) []step {
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(b.length, a.length) })
	return steps
}

// reachable reports whether the steps, longest first, can add up to distance.
func reachable(steps []step, distance int, budget *int) bool {
	if len(steps) == 0 || steps[0].length == 0 || distance <= 0 {
		return distance == 0
	}
	first, rest := steps[0], steps[1:]
	for ; len(rest) > 0 && rest[0].length == first.length; rest = rest[1:] {
		first.count += rest[0].count
	}
	reach, divisor, slack := 0, first.length, 0
	for _, s := range rest {
		if reach += s.length * s.count; s.length == 1 {
			slack += s.count
		} else {
			divisor = gcd(divisor, s.length)
		}
	}
	if distance%divisor > slack {
		return false
	}
	for n := min(first.count, distance/first.length); n >= 0 && distance-n*first.length <= reach; n-- {
		if *budget--; *budget < 0 || reachable(rest, distance-n*first.length, budget) {
			return true
		}
	}
	return false
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// OverlapError is the error for an output that shares memory with another operand.
func OverlapError(outRole string, out *Array, role string, other *Array) error {
	return Errorf(ErrOverlap, "%s %s shares memory with %s %s; write to a separate view", outRole, out.Shape(), role, other.Shape())
}

// CheckWritable refuses an output in which two indices lead to the same element.
func (l Layout) CheckWritable(role string) error {
	if !l.SelfOverlaps() {
		return nil
	}
	return Errorf(ErrOverlap, "%s %s has strides %v, so some of its elements share memory", role, l.Shape(), slices.Clone(l.Stride[:l.Rank]))
}
