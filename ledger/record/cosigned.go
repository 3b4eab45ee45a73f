package record

import "verax/checkpoint"

// Cosigned is the newest head that one watcher has cosigned. Nothing signs the role
// and key that it is stored under.
type Cosigned struct {
	Role Role                   `json:"role"`
	Key  checkpoint.VerifierKey `json:"key"`
	// Checkpoint holds the body's signature and the watcher's.
	Checkpoint string `json:"checkpoint"`
}

// Open checks the body's signature and the watcher's.
func (c Cosigned) Open(body checkpoint.PublicKey) (checkpoint.Cosignature, error) {
	if _, err := checkpoint.OpenHead([]byte(c.Checkpoint), body); err != nil {
		return checkpoint.Cosignature{}, err
	}
	return checkpoint.OpenCosignature([]byte(c.Checkpoint), c.Key.Key)
}

// Watcher is whose cosignature it claims to be.
func (c Cosigned) Watcher() Watcher { return Watcher{Role: c.Role, Key: c.Key.Key} }
