package kernel

// nodeSet finds a node by its Spec. A Go map spent a third of a kernel's compile time on this,
// because it hashes a Spec field by field, and again whenever it grows.
type nodeSet struct {
	table []*Node // a power of two long, at most half full, probed in order
	count int
	spare []Node
}

const nodesPerAllocation = 64

// intern returns the node of s, which it adds if there is none.
func (set *nodeSet) intern(s *Spec) (n *Node, isNew bool) {
	if 2*set.count >= len(set.table) {
		old := set.table
		set.table = make([]*Node, max(4*len(old), 2*nodesPerAllocation))
		for _, n := range old {
			if n != nil {
				*set.place(&n.Spec, n.hash) = n
			}
		}
	}
	hash := s.digest()
	place := set.place(s, hash)
	if *place != nil {
		return *place, false
	}
	if len(set.spare) == 0 {
		set.spare = make([]Node, nodesPerAllocation)
	}
	n, set.spare = &set.spare[0], set.spare[1:]
	n.Spec, n.hash, *place = *s, hash, n
	set.count++
	return n, true
}

func (set *nodeSet) place(s *Spec, hash uint64) **Node {
	for i := hash; ; i++ {
		if place := &set.table[i&uint64(len(set.table)-1)]; *place == nil || (*place).hash == hash && (*place).Spec == *s {
			return place
		}
	}
}

func (s *Spec) digest() uint64 {
	mix := func(hash, word uint64) uint64 {
		hash = (hash ^ word) * 0x9e3779b97f4a7c15
		return hash ^ hash>>32
	}
	hash := mix(mix(1, uint64(s.Op)<<8|uint64(s.Type)), s.Bits)
	for _, arg := range s.Operands() {
		hash = mix(mix(hash, 0), arg.hash)
	}
	return hash
}
