package record

// A Position is where the ref index puts a call's entries.
type Position struct {
	Decision int64
	// Effects is the entry that holds the call's row, or 0 if there is none.
	Effects int64
}

// Within gives the position as it was when there were size entries, and whether there was one.
func (p Position) Within(size int64) (Position, bool) {
	if p.Effects >= size {
		p.Effects = 0
	}
	return p, p.Decision < size
}
