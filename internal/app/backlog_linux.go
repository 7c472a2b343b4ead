package app

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// handshakeWait is how long a TCP handshake that has begun may take to reach the backlog.
const handshakeWait = 20 * time.Millisecond

// emptyBacklog stops new connections, and waits until those that the kernel holds have been accepted. Closing the
// listener would reset them, though their clients have sent requests. A client that connects meanwhile tries again
// a second later, and is refused like any other.
func emptyBacklog(l net.Listener) {
	tcp, ok := l.(*net.TCPListener)
	if !ok {
		return
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return
	}
	const flagsOffset, syn = 13, 2 // in a TCP header
	dropSYN := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flagsOffset},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1<<32 - 1},
	}
	_ = socket.Control(func(fd uintptr) { // it fails only for a closed listener
		if unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(dropSYN)), Filter: &dropSYN[0]}) == nil {
			time.Sleep(handshakeWait)
		}
		pollUntil(time.Second, func() bool {
			// For a listener, Unacked is the length of its backlog.
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			return err != nil || info.Unacked == 0
		})
	})
}
