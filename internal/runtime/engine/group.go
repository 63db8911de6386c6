package engine

// SetGroup makes h, and its later forks, carry a group of ranks. Package collective gives it its type.
func (h *Handle) SetGroup(group any) { h.group.Store(group) }

// Group returns what SetGroup stored, or nil.
func (h *Handle) Group() any { return h.group.Load() }
