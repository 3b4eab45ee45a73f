//go:build unix

package downstream

import (
	"errors"
	"net"
	"syscall"
)

// hungUp reports whether anything, such as its end, waits on an idle connection.
func hungUp(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	// The socket does not block. On a closed one, err stays nil.
	_ = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, err = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK)
	})
	return !errors.Is(err, syscall.EAGAIN)
}
