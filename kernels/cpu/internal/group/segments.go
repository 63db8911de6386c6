package group

import "sort"

// segmentIDs counts a row before the first segment to that one, and a row after the last to that one.
func segmentIDs[ID, Offset index](threads int, ids []ID, offsets []Offset) {
	ends := offsets[1 : len(offsets)-1] // of all segments but the last
	cut(threads, len(ids)).each(func(row, end int) {
		segment := sort.Search(len(ends), func(s int) bool { return int(ends[s]) > row })
		for ; row < end; segment++ {
			stop := end
			if segment < len(ends) {
				stop = min(int(ends[segment]), end)
			}
			id := ID(segment)
			if row+4 <= end { // what lies past the segment is written again, and most segments then need no loop
				*(*[4]ID)(ids[row:]) = [4]ID{id, id, id, id}
				row = max(row, min(row+4, stop))
			}
			for ; row < stop; row++ {
				ids[row] = id
			}
		}
	})
}
