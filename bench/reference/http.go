package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"math/big"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

func init() {
	workloads["http_beside_busy"] = requestBesideBusyHandlers
	workloads["https_hello"] = func() { hello(load{figure: "https_hello", clients: 64, rounds: scaled(1000), secure: true}) }
	workloads["https_connect"] = func() {
		hello(load{figure: "https_connect", clients: 8, rounds: scaled(125), secure: true, reconnects: true})
	}
	workloads["http_large"] = func() { large(load{figure: "http_large", clients: 8, rounds: scaled(125)}) }
	workloads["https_large"] = func() { large(load{figure: "https_large", clients: 8, rounds: scaled(60), secure: true}) }
}

type load struct {
	figure             string
	clients, rounds    int
	secure, reconnects bool
}

// tlsConfig serves both sides, with a P-256 certificate and the authority that signed it. The key exchange is X25519
// alone, since OpenSSL 3.0 lacks the post-quantum one that Go would add.
func tlsConfig() *tls.Config {
	template := func(name string) *x509.Certificate {
		return &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	}
	rootKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	root, leaf := template("root"), template("server")
	root.IsCA, root.BasicConstraintsValid = true, true
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	root = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey))))
	chain := [][]byte{must(x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), rootKey))}
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: chain, PrivateKey: key}}, RootCAs: roots,
		CurvePreferences: []tls.CurveID{tls.X25519}, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
}

// measure runs a server and its clients in one process, over HTTP/1.1; a request is one operation.
func measure(given load, serve func(net.Listener), request func(client *http.Client, url string)) {
	listener := listen("127.0.0.1:0")
	transport := &http.Transport{MaxIdleConnsPerHost: given.clients, DisableKeepAlives: given.reconnects}
	url := "http://" + listener.Addr().String() + "/"
	if given.secure {
		transport.TLSClientConfig = tlsConfig()
		listener = tls.NewListener(listener, transport.TLSClientConfig)
		url = "https://" + listener.Addr().String() + "/"
	}
	go serve(listener)
	client := &http.Client{Transport: transport}
	perOp(given.figure, given.clients*given.rounds, func() {
		each(given.clients, func(int) {
			for range given.rounds {
				request(client, url)
			}
		})
	})
}

func hello(given load) {
	measure(given, serveHTTP, func(client *http.Client, url string) {
		response := must(client.Get(url))
		expect(len(must(io.ReadAll(response.Body))), len(greeting))
		response.Body.Close()
	})
}

// drain reads a body to its end through a buffer of 32 KiB, and returns its size.
func drain(body io.ReadCloser) int {
	defer body.Close()
	buffer := make([]byte, 32<<10)
	for total := 0; ; {
		n, err := body.Read(buffer)
		total += n
		if err == io.EOF {
			return total
		}
		must(n, err)
	}
}

// large has each request carry 1 MiB, and its answer too.
func large(given load) {
	data := bytes.Repeat([]byte{'x'}, 1<<20)
	answer := func(w http.ResponseWriter, r *http.Request) {
		expect(drain(r.Body), len(data))
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		w.Write(data)
	}
	serve := func(listener net.Listener) { panic(http.Serve(listener, http.HandlerFunc(answer))) }
	measure(given, serve, func(client *http.Client, url string) {
		post := must(http.NewRequest("POST", url, bytes.NewReader(data)))
		expect(drain(must(client.Do(post)).Body), len(data))
	})
}

// requestBesideBusyHandlers times cheap requests while 64 clients keep as many handlers computing for about 50 ms each.
func requestBesideBusyHandlers() {
	listener := listen("127.0.0.1:0")
	url := "http://" + listener.Addr().String() + "/"
	go http.Serve(listener, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Method == "POST" {
			x := uint64(1)
			for range 25_000_000 {
				x = xorshift(x)
			}
			expect(int(min(x, 1)), 1)
		}
		out.Header().Set("Content-Type", "text/plain")
		io.WriteString(out, greeting)
	}))
	send := func(client *http.Client, method string) {
		expect(drain(must(client.Do(must(http.NewRequest(method, url, nil)))).Body), len(greeting))
	}
	var busyCount atomic.Int64
	busyCount.Store(int64(scaled(64)))
	var latencies []time.Duration
	each(1+scaled(64), func(index int) {
		client := &http.Client{Transport: &http.Transport{}}
		if index != 0 {
			for range 3 {
				send(client, "POST")
			}
			busyCount.Add(-1)
			return
		}
		for more := true; more; more = busyCount.Load() != 0 {
			start := time.Now()
			send(client, "GET")
			latencies = append(latencies, time.Since(start))
			time.Sleep(10 * time.Millisecond)
		}
	})
	reportQuantile("http_beside_busy.max", latencies, 1)
}
