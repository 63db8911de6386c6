package topology

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
)

// RingStyle says which way a [Ring] sends.
type RingStyle int

// The styles of a ring.
const (
	Both  RingStyle = iota // rank i sends to i−1 and i+1
	Left                   // to i−1
	Right                  // to i+1
)

// ExponentialTwo is [Exponential] with base 2.
func ExponentialTwo(size int) (*Topology, error) {
	if err := checkSize(size); err != nil {
		return nil, array.Named("topology.ExponentialTwo", err)
	}
	return Exponential(size, 2)
}

// Exponential has rank i send to itself and to (i + baseᵏ) mod size for each baseᵏ < size, with equal weights.
// The base is at least 2.
func Exponential(size, base int) (*Topology, error) {
	if err := cmp.Or(checkSize(size), checkBase(base)); err != nil {
		return nil, array.Named("topology.Exponential", err)
	}
	return circulant(size, powers(base, size-1)...), nil
}

// SymmetricExponential has rank i send to itself and to (i ± baseᵏ) mod size for each baseᵏ ≤ size/2, with equal
// weights. The base is at least 2; BlueFog's default is 4.
func SymmetricExponential(size, base int) (*Topology, error) {
	if err := cmp.Or(checkSize(size), checkBase(base)); err != nil {
		return nil, array.Named("topology.SymmetricExponential", err)
	}
	var offsets []int
	for _, power := range powers(base, size/2) {
		offsets = append(offsets, power, -power)
	}
	return circulant(size, offsets...), nil
}

// Ring has each rank send to itself and to one or both of the ranks beside it, with equal weights.
func Ring(size int, style RingStyle) (*Topology, error) {
	offsets, known := map[RingStyle][]int{Both: {-1, 1}, Left: {-1}, Right: {1}}[style]
	err := checkSize(size)
	if !known {
		err = array.Errorf(array.ErrShape, "%d is no style of ring; use Both, Left or Right", style)
	}
	if err != nil {
		return nil, array.Named("topology.Ring", err)
	}
	return circulant(size, offsets...), nil
}

// FullyConnected has every weight 1/size.
func FullyConnected(size int) (*Topology, error) {
	if err := checkSize(size); err != nil {
		return nil, array.Named("topology.FullyConnected", err)
	}
	offsets := make([]int, size)
	for i := range offsets {
		offsets[i] = i
	}
	return circulant(size, offsets...), nil
}

// Star links center with every rank, both ways, by the weight 1/size. The other ranks keep 1 − 1/size.
func Star(size, center int) (*Topology, error) {
	if err := cmp.Or(checkSize(size), checkRank("the center", center, size)); err != nil {
		return nil, array.Named("topology.Star", err)
	}
	share := 1 / float64(size)
	weight := func(from, to int) float64 {
		switch {
		case from == center || to == center:
			return share
		case from == to:
			return 1 - share
		}
		return 0
	}
	t := symmetric(size, func(rank int) []link {
		if rank != center {
			return []link{{center, share}, {rank, weight(rank, rank)}}
		}
		links := make([]link, size)
		for peer := range links {
			links[peer] = link{peer, share}
		}
		return links
	})
	t.weight = weight
	return t, nil
}

// MeshGrid2D puts rank i at row i/cols and column i mod cols of a grid that does not wrap round. Neighbours with
// g and h neighbours each are linked by the weight 1/(1 + max(g, h)), and a rank keeps what is left of 1.
func MeshGrid2D(rows, cols int) (*Topology, error) {
	if rows < 1 || cols < 1 || rows > MaxSize/cols {
		return nil, array.Named("topology.MeshGrid2D",
			array.Errorf(array.ErrShape, "the grid is %d×%d, and must have 1 to %d ranks", rows, cols, MaxSize))
	}
	return symmetric(rows*cols, func(rank int) []link {
		peers := gridNeighbors(rank, rows, cols)
		links, given := make([]link, 0, len(peers)+1), 0.0
		for _, peer := range peers {
			weight := 1 / float64(1+max(len(peers), len(gridNeighbors(peer, rows, cols))))
			links, given = append(links, link{peer, weight}), given+weight
		}
		return append(links, link{rank, 1 - given})
	}), nil
}

func gridNeighbors(rank, rows, cols int) []int {
	peers := make([]int, 0, 4)
	for _, move := range [...][2]int{{-1, 0}, {0, -1}, {0, 1}, {1, 0}} {
		if row, col := rank/cols+move[0], rank%cols+move[1]; 0 <= row && row < rows && 0 <= col && col < cols {
			peers = append(peers, row*cols+col)
		}
	}
	return peers
}

// MeshShape returns the two closest factors of size, with rows ≤ cols. A prime gives a path.
// An invalid size gives 1×size, which [MeshGrid2D] refuses.
func MeshShape(size int) (rows, cols int) {
	if checkSize(size) != nil {
		return 1, size
	}
	rows = int(math.Sqrt(float64(size)))
	for size%rows != 0 {
		rows--
	}
	return rows, size / rows
}

// circulant has each rank send to itself and to those at the offsets. Offsets that meet mod size count once.
func circulant(size int, offsets ...int) *Topology {
	set := make([]int, 1, len(offsets)+1)
	for _, offset := range offsets {
		set = append(set, mod(offset, size))
	}
	slices.Sort(set)
	set = slices.Compact(set)
	share := 1 / float64(len(set))
	towards := func(sign int) side {
		return sorted(func(rank int) []link {
			links := make([]link, len(set))
			for i, offset := range set {
				links[i] = link{mod(rank+sign*offset, size), share}
			}
			return links
		})
	}
	weight := func(from, to int) float64 {
		if _, found := slices.BinarySearch(set, mod(to-from, size)); found {
			return share
		}
		return 0
	}
	return &Topology{size: size, out: towards(1), in: towards(-1), weight: weight, offsets: set}
}

func symmetric(size int, links func(rank int) []link) *Topology {
	return &Topology{size: size, out: sorted(links), in: sorted(links)}
}

func sorted(unsorted func(rank int) []link) side {
	return func(rank int) []link {
		links := unsorted(rank)
		slices.SortFunc(links, byPeer)
		return links
	}
}

// powers lists 1, base, base², … up to limit, which is at most MaxSize.
func powers(base, limit int) (list []int) {
	for power := 1; power <= limit; power *= min(base, limit+1) { // the min keeps a huge base from overflowing
		list = append(list, power)
	}
	return list
}

func checkBase(base int) error {
	if base < 2 {
		return array.Errorf(array.ErrShape, "the base is %d, and must be at least 2", base)
	}
	return nil
}
