package watchtower

import "testing"

func TestALargeFleetPaysOneHandshakeABeat(t *testing.T) {
	for _, c := range []struct {
		open    int64
		path    string
		hangsUp bool
	}{
		{2048, "/heartbeat", false},
		{2049, "/heartbeat", true},
		{2049, "/add-checkpoint", false},
		{3584, "/add-checkpoint", false},
		{3585, "/add-checkpoint", true},
	} {
		if got := hangsUp(c.open, c.path); got != c.hangsUp {
			t.Errorf("with %d connections open, hanging up after %s is %t", c.open, c.path, got)
		}
	}
}
