package cuda

import (
	"cmp"
	"errors"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/driver"
)

// No benchmark chose these.
const (
	pageBytes       = 1 << 20 // the largest piece of a copy
	arrivalsPerPage = 1024    // bounds what a stream that is never waited for holds on to
	maxSpares       = 32
)

const wordBytes = 8

// staging is a stream's pinned memory. The device can copy to and from that by itself, so the host
// need not wait, and works on one page while the device works on the other.
type staging struct{ filling, full page }

type page struct {
	pinned   []byte
	used     int
	arrivals []arrival
	done     driver.Event // behind the page's last copy, once it is full
}

// arrival is data on its way from the device, for a judge or else for host memory.
type arrival struct {
	pinned []byte
	judge  func([]int64) error
	host   []byte
}

func (p *page) fits(bytes int) bool {
	return p.used+bytes <= len(p.pinned) && len(p.arrivals) < arrivalsPerPage
}

// take returns the next bytes, aligned to a word.
func (p *page) take(bytes int) []byte {
	taken := p.pinned[p.used:][:bytes]
	p.used += (bytes + wordBytes - 1) / wordBytes * wordBytes
	return taken
}

func (p *page) expect(a arrival) { p.arrivals = append(p.arrivals, a) }

// deliver empties a page whose copies have finished, and returns the first verdict against one.
func (p *page) deliver() (verdict error) {
	for _, a := range p.arrivals {
		if a.judge == nil {
			copy(a.host, a.pinned)
		} else if verdict == nil {
			verdict = a.judge(unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(a.pinned))), len(a.pinned)/wordBytes))
		}
	}
	p.reset()
	return verdict
}

func (p *page) reset() {
	clear(p.arrivals)
	p.used, p.arrivals = 0, p.arrivals[:0]
}

func (p *page) allocate(d driver.Driver) (err error) {
	if p.pinned, err = d.AllocPinned(pageBytes); err == nil {
		p.done, err = d.NewEvent()
	}
	return err
}

func (p *page) free(d driver.Driver) (err error) {
	if p.pinned != nil {
		err = d.FreePinned(p.pinned)
	}
	if p.done != 0 {
		err = cmp.Or(err, d.DestroyEvent(p.done))
	}
	return err
}

func (s *staging) free(d driver.Driver) error { return cmp.Or(s.filling.free(d), s.full.free(d)) }

// spares is the staging of closed streams. Pinning memory is too slow to do for each fork.
type spares struct {
	mu   sync.Mutex
	idle []*staging
}

func (s *spares) take(d driver.Driver) (*staging, error) {
	if spare := s.pop(); spare != nil {
		return spare, nil
	}
	fresh := new(staging)
	if err := cmp.Or(fresh.filling.allocate(d), fresh.full.allocate(d)); err != nil {
		return nil, errors.Join(err, fresh.free(d))
	}
	return fresh, nil
}

func (s *spares) pop() (spare *staging) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		spare, s.idle = s.idle[last], s.idle[:last]
	}
	return spare
}

func (s *spares) put(d driver.Driver, spare *staging) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == maxSpares {
		return spare.free(d)
	}
	s.idle = append(s.idle, spare)
	return nil
}

func (s *spares) free(d driver.Driver) (err error) {
	for spare := s.pop(); spare != nil; spare = s.pop() {
		err = cmp.Or(err, spare.free(d))
	}
	return err
}
