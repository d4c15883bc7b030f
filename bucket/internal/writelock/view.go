package writelock

import (
	"slices"

	"github.com/platformd/platformd/bucket/garage"
)

// View is the store's membership, as one Garage sees it. Nodes are given by their ids.
type View struct {
	Self   string
	Layout int64
	// Voters have a role in the layout. A lock needs a majority of them.
	Voters []string
	// Members are the Voters, and the nodes that have left the layout but still hold data.
	Members []string
	// Connected are the nodes that Garage reaches, members or not.
	Connected []string
}

// ViewOf sums up the status of the node self.
func ViewOf(self string, status garage.Status) View {
	view := View{Self: self, Layout: status.LayoutVersion}
	for _, node := range status.Nodes {
		if node.Role != nil {
			view.Voters = append(view.Voters, node.ID)
		}
		if node.Role != nil || node.Draining {
			view.Members = append(view.Members, node.ID)
		}
		if node.Up {
			view.Connected = append(view.Connected, node.ID)
		}
	}
	return view
}

// Peers returns the other members.
func (v View) Peers() []string {
	return slices.DeleteFunc(slices.Clone(v.Members), func(node string) bool { return node == v.Self })
}

// hasStopped reports whether another process is sure to write no more.
func (v View) hasStopped(other State) bool {
	// Only one process at a time runs on a volume, and its Garage dies with it.
	if other.Node == v.Self {
		return true
	}
	// With an older layout, a new member would look like one that has left.
	return other.Layout <= v.Layout && !slices.Contains(v.Members, other.Node) && !slices.Contains(v.Connected, other.Node)
}
