package downstream

import (
	"net"
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// hungUp reports whether anything, such as its end, waits on an idle connection.
func hungUp(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	quiet := false
	_ = raw.Control(func(socket uintptr) {
		const readable = 0x100 // POLLRDNORM
		watched := struct {
			socket          uintptr
			events, revents int16
		}{socket, readable, 0}
		ready, _, _ := wsaPoll.Call(uintptr(unsafe.Pointer(&watched)), 1, 0)
		quiet = int32(ready) == 0
	})
	return !quiet
}
