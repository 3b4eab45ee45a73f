package downstream

import "io"

// ReadClaimed reads a body of a stated size. Memory follows the bytes that come and not
// the claim, in steps so large that little is copied.
func ReadClaimed(body io.Reader, size int) (read []byte, err error) {
	const step = 8
	if size > pipeBuffer {
		if read, err = ReadClaimed(body, size/step); err != nil {
			return nil, err
		}
	}
	whole := make([]byte, size)
	_, err = io.ReadFull(body, whole[copy(whole, read):])
	return whole, err
}
