package main

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

func init() {
	workloads["tcp_churn"] = tcpChurn
	workloads["tcp_stream"] = tcpStream
	workloads["tcp_proxy"] = tcpProxy
	workloads["file_send"] = fileSend
	workloads["file_read"] = fileRead
}

func serveLocally(handle func(net.Conn)) net.Listener {
	listener := listen("127.0.0.1:0")
	go func() {
		for {
			conn := must(listener.Accept())
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener
}

// tcpChurn has 32 clients each connect, send 64 bytes, and read them back up to the server's close; that is one
// operation.
func tcpChurn() {
	const clients = 32
	rounds := scaled(500)
	listener := serveLocally(func(conn net.Conn) {
		message := make([]byte, 64)
		must(io.ReadFull(conn, message))
		must(conn.Write(message))
	})
	perOp("tcp_churn", clients*rounds, func() {
		each(clients, func(int) {
			message := make([]byte, 64)
			for range rounds {
				conn := must(net.Dial("tcp", listener.Addr().String()))
				must(conn.Write(message))
				expect(len(must(io.ReadAll(conn))), 64)
				conn.Close()
			}
		})
	})
}

const streamCount, blockSize = 8, 1 << 20

func countBlocks(source net.Conn) int {
	block := make([]byte, blockSize)
	for count := 0; ; count++ {
		if _, err := io.ReadFull(source, block); err != nil {
			return count
		}
	}
}

func replyWithBlockCount(conn net.Conn) { must(io.WriteString(conn, strconv.Itoa(countBlocks(conn)))) }

func sendBlocks(listener net.Listener, blockCount int) {
	each(streamCount, func(int) {
		conn := must(net.Dial("tcp", listener.Addr().String()))
		defer conn.Close()
		block := bytes.Repeat([]byte{1}, blockSize)
		for range blockCount {
			must(conn.Write(block))
		}
		must(0, conn.(*net.TCPConn).CloseWrite())
		expect(must(strconv.Atoi(string(must(io.ReadAll(conn))))), blockCount)
	})
}

// tcpStream has 8 clients write blocks of 1 MiB, which the server reads whole and counts; a block is one operation.
func tcpStream() {
	blockCount := scaled(400)
	listener := serveLocally(replyWithBlockCount)
	perOp("tcp_stream", streamCount*blockCount, func() { sendBlocks(listener, blockCount) })
}

// tcpProxy is tcpStream through a proxy.
func tcpProxy() {
	blockCount := scaled(300)
	server := serveLocally(replyWithBlockCount)
	proxy := serveLocally(func(client net.Conn) {
		upstream := must(net.Dial("tcp", server.Addr().String()))
		defer upstream.Close()
		var uploading sync.WaitGroup
		uploading.Go(func() {
			must(io.Copy(upstream, client))
			must(0, upstream.(*net.TCPConn).CloseWrite())
		})
		must(io.Copy(client, upstream))
		uploading.Wait()
	})
	wallAndCPU("tcp_proxy", streamCount*blockCount, func() { sendBlocks(proxy, blockCount) })
}

// fileSend has the server open a cached file of 1 MiB and copy it to each of 8 clients, repeatedly; a file is one
// operation.
func fileSend() {
	fileCount := scaled(600)
	directory := must(os.MkdirTemp("", "file_send"))
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "file")
	must(0, os.WriteFile(path, bytes.Repeat([]byte{'x'}, blockSize), 0o666))
	listener := serveLocally(func(conn net.Conn) {
		for range fileCount {
			file := must(os.Open(path))
			must(io.Copy(conn, file))
			file.Close()
		}
	})
	wallAndCPU("file_send", streamCount*fileCount, func() {
		each(streamCount, func(int) {
			conn := must(net.Dial("tcp", listener.Addr().String()))
			defer conn.Close()
			expect(countBlocks(conn), fileCount)
		})
	})
}

// fileRead has 8 goroutines each open a cached file of 64 KiB, read it 4 KiB at a time and close it; that is one
// operation.
func fileRead() {
	const readers, size = 8, 64 << 10
	rounds := scaled(5000)
	directory := must(os.MkdirTemp("", "file_read"))
	defer os.RemoveAll(directory)
	pathOf := func(i int) string { return filepath.Join(directory, strconv.Itoa(i)) }
	for i := range readers {
		must(0, os.WriteFile(pathOf(i), bytes.Repeat([]byte{'x'}, size), 0o666))
	}
	perOp("file_read", readers*rounds, func() {
		each(readers, func(reader int) {
			path := pathOf(reader)
			buffer := make([]byte, 4096)
			for range rounds {
				file := must(os.Open(path))
				total := 0
				for {
					n, err := file.Read(buffer)
					if err != nil {
						break
					}
					total += n
				}
				expect(total, size)
				file.Close()
			}
		})
	})
}
