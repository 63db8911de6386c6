package inputs

import "sync"

// NamedGraph is a graph that is generated on first use, and then kept. See WatchGraphs.
type NamedGraph struct {
	Name string
	Get  func() *Graph
}

var kept = struct {
	sync.Mutex
	graphs map[*NamedGraph]*Graph
	asked  bool
}{graphs: map[*NamedGraph]*Graph{}}

func onDemand(name string, generate func() *Graph) NamedGraph {
	g := &NamedGraph{Name: name}
	g.Get = func() *Graph {
		kept.Lock()
		defer kept.Unlock()
		if kept.asked = true; kept.graphs[g] == nil {
			kept.graphs[g] = generate()
		}
		return kept.graphs[g]
	}
	return *g
}

// WatchGraphs returns a function that lets go of all graphs, unless one has been asked for meanwhile. They would put off
// the collector, so that a small case that allocates would be timed on fresh pages, and not as it is when it runs alone.
func WatchGraphs() (dropIfIdle func()) {
	kept.Lock()
	defer kept.Unlock()
	kept.asked = false
	return func() {
		kept.Lock()
		defer kept.Unlock()
		if !kept.asked {
			clear(kept.graphs)
		}
	}
}
