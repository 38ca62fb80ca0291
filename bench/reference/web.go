package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"unicode/utf8"
)

func init() {
	workloads["static_small"] = func() { measureStaticFile(load{figure: "static_small", clients: 64, rounds: scaled(500)}, 4096) }
	workloads["static_large"] = func() { measureStaticFile(load{figure: "static_large", clients: 8, rounds: scaled(250)}, 1<<20) }
	workloads["websocket_echo"] = measureWebSocketEcho
}

func measureStaticFile(given load, fileSize int) {
	directory := must(os.MkdirTemp("", "weft-"))
	defer os.RemoveAll(directory)
	must(0, os.WriteFile(filepath.Join(directory, "file.txt"), bytes.Repeat([]byte{'x'}, fileSize), 0o600))
	listener := listen("127.0.0.1:0")
	go http.Serve(listener, http.FileServer(http.Dir(directory)))
	url := "http://" + listener.Addr().String() + "/file.txt"
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: given.clients}}
	perOp(given.figure, given.clients*given.rounds, func() {
		each(given.clients, func(int) {
			buffer := make([]byte, 32<<10)
			for range given.rounds {
				body := must(client.Get(url)).Body
				// The wrapper hides io.Discard's ReadFrom, which would use a smaller buffer.
				expect(int(must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, buffer))), fileSize)
				body.Close()
			}
		})
	})
}

// webSocket has only what the workload needs, since Go's standard library has no WebSocket: unfragmented text frames of
// at most 125 bytes, with no locks, timeouts or handshake checks. A complete library does more work.
type webSocket struct {
	conn     net.Conn
	reader   *bufio.Reader
	isClient bool
	frame    []byte
}

func applyMask(payload, key []byte) {
	for index := range payload {
		payload[index] ^= key[index&3]
	}
}

func (socket *webSocket) writeText(payload []byte) {
	frame := append(socket.frame[:0], 0x81, byte(len(payload)))
	if socket.isClient {
		frame[1] |= 0x80
		frame = append(append(frame, 0, 0, 0, 0), payload...)
		rand.Read(frame[2:6])
		applyMask(frame[6:], frame[2:6])
	} else {
		frame = append(frame, payload...)
	}
	socket.frame = frame
	must(socket.conn.Write(frame))
}

// readText returns nil at the end of the input.
func (socket *webSocket) readText() []byte {
	header, err := socket.reader.Peek(2)
	if err != nil {
		return nil
	}
	headerSize := 2 + 4*int(header[1]>>7)
	frame := make([]byte, headerSize+int(header[1]&0x7f))
	must(io.ReadFull(socket.reader, frame))
	payload := frame[headerSize:]
	if !socket.isClient {
		applyMask(payload, frame[2:6])
	}
	if !utf8.Valid(payload) {
		panic("the payload is not UTF-8")
	}
	return payload
}

func echoMessages(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	must(io.WriteString(must(conn, err), "HTTP/1.1 101 Switching Protocols\r\n\r\n"))
	defer conn.Close()
	socket := webSocket{conn: conn, reader: buffered.Reader}
	for payload := socket.readText(); payload != nil; payload = socket.readText() {
		socket.writeText(payload)
	}
}

func measureWebSocketEcho() {
	const clientCount = 64
	roundCount := scaled(2000)
	message := bytes.Repeat([]byte{'x'}, 100)
	listener := listen("127.0.0.1:0")
	go http.Serve(listener, http.HandlerFunc(echoMessages))
	perOp("websocket_echo", clientCount*roundCount, func() {
		each(clientCount, func(int) {
			conn := must(net.Dial("tcp", listener.Addr().String()))
			defer conn.Close()
			socket := webSocket{conn: conn, reader: bufio.NewReader(conn), isClient: true}
			must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: reference\r\n\r\n"))
			expect(must(http.ReadResponse(socket.reader, nil)).StatusCode, http.StatusSwitchingProtocols)
			for range roundCount {
				socket.writeText(message)
				expect(len(socket.readText()), len(message))
			}
		})
	})
}
