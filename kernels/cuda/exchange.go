package cuda

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/core/array"
)

// withHost is do for the calls that pass data or errors between the stream and the host.
func (s *stream) withHost(calls func(driver.Driver) error) error {
	return s.do(func(d driver.Driver) error {
		s.exchange.Lock()
		defer s.exchange.Unlock()
		return calls(d)
	})
}

func (s *stream) Upload(dst array.Pointer, host []byte) error {
	return s.withHost(func(d driver.Driver) error {
		for piece := range slices.Chunk(host, pageBytes) {
			pinned, err := s.stage(d, len(piece))
			if err != nil {
				return err
			}
			copy(pinned, piece)
			if err := d.ToDevice(dst.Device, pinned, s.handle); err != nil {
				return err
			}
			dst = dst.Add(len(piece))
		}
		return nil
	})
}

func (s *stream) Download(host []byte, src array.Pointer) error {
	return s.withHost(func(d driver.Driver) (err error) {
		for piece := range slices.Chunk(host, pageBytes) {
			if err = s.fetch(d, src, len(piece), arrival{host: piece}); err != nil {
				break
			}
			src = src.Add(len(piece))
		}
		return cmp.Or(err, s.finish(d))
	})
}

func (s *stream) Inspect(words array.Pointer, count int, judge func([]int64) error) error {
	if count > pageBytes/wordBytes {
		return array.Errorf(array.ErrShape, "the formula has too many indices to check; split it")
	}
	return s.withHost(func(d driver.Driver) error { return s.fetch(d, words, count*wordBytes, arrival{judge: judge}) })
}

func (s *stream) Sync() error { return s.withHost(s.finish) }

func (s *stream) AwaitVerdicts() error {
	return s.withHost(func(d driver.Driver) error {
		if s.deferred == nil && (s.staging == nil || len(s.staging.full.arrivals)+len(s.staging.filling.arrivals) == 0) {
			return nil
		}
		return s.finish(d)
	})
}

// fetch queues a copy to pinned memory, and notes what to do once it has arrived.
func (s *stream) fetch(d driver.Driver, src array.Pointer, bytes int, a arrival) (err error) {
	if a.pinned, err = s.stage(d, bytes); err != nil {
		return err
	}
	if bytes > 0 {
		if err := d.ToHost(a.pinned, src.Device, s.handle); err != nil {
			return err
		}
	}
	s.staging.filling.expect(a)
	return nil
}

// stage returns at most a page of pinned memory, for a copy that is queued next.
// When one page is full it turns to the other, after waiting for the copies that used that.
func (s *stream) stage(d driver.Driver, bytes int) (pinned []byte, err error) {
	if s.staging == nil {
		if s.staging, err = s.gpu.spares.take(d); err != nil {
			return nil, err
		}
	}
	filling, full := &s.staging.filling, &s.staging.full
	if !filling.fits(bytes) {
		if err := cmp.Or(d.Record(filling.done, s.handle), d.SyncEvent(full.done)); err != nil {
			return nil, err
		}
		s.deferred = cmp.Or(s.deferred, full.deliver())
		*filling, *full = *full, *filling
	}
	return filling.take(bytes), nil
}

// finish waits for the stream, and returns and clears its first error.
func (s *stream) finish(d driver.Driver) error {
	err := d.SyncStream(s.handle)
	if s.staging != nil {
		for _, p := range []*page{&s.staging.full, &s.staging.filling} {
			if err == nil {
				s.deferred = cmp.Or(s.deferred, p.deliver())
			}
			p.reset()
		}
	}
	err, s.deferred = cmp.Or(err, s.deferred), nil
	return err
}
