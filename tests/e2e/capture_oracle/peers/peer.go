// Go's TLS as a client that takes the steps in clients.rs, or as servers:
//
//	peer serve PLAINTEXT_PORT TLS_PORT PORT_THAT_ASKS_FOR_A_CERTIFICATE
package main

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	keys := must(os.OpenFile(os.Getenv("SSLKEYLOGFILE"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	if os.Args[1] == "serve" {
		go serve(os.Args[3], &tls.Config{KeyLogWriter: keys})
		go serve(os.Args[4], &tls.Config{KeyLogWriter: keys, ClientAuth: tls.RequestClientCert})
		log.Fatal(http.ListenAndServe(":"+os.Args[2], http.HandlerFunc(reply)))
	}
	config := &tls.Config{InsecureSkipVerify: true, KeyLogWriter: keys, ServerName: "localhost"}
	if os.Args[3] == "1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	if os.Args[4] == "yes" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair("client.pem", "client.key"))}
	}
	connections := must(strconv.Atoi(os.Args[5]))
	if connections > 1 {
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	for range connections {
		take(net.JoinHostPort(os.Args[1], os.Args[2]), config, os.Args[6:])
	}
}

func serve(port string, config *tls.Config) {
	server := http.Server{Addr: ":" + port, Handler: http.HandlerFunc(reply), TLSConfig: config}
	log.Fatal(server.ListenAndServeTLS("server.pem", "server.key"))
}

func reply(writer http.ResponseWriter, request *http.Request) {
	var delay, size int
	must(fmt.Sscanf(request.URL.Path, "/%d/%d", &delay, &size))
	io.Copy(io.Discard, request.Body)
	time.Sleep(time.Duration(delay) * time.Millisecond)
	writer.Header().Set("Content-Length", strconv.Itoa(size))
	io.WriteString(writer, strings.Repeat("x", size-1)+"$")
}

func take(address string, config *tls.Config, steps []string) {
	web := http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true}}
	var stream *tls.Conn
	if !strings.Contains(strings.Join(steps, " "), "fetch:") {
		stream = must(tls.Dial("tcp", address, config))
		defer stream.NetConn().Close()
	}
	for _, step := range steps {
		words := strings.Split(step, ":")
		switch words[0] {
		case "write":
			must(stream.Write(must(hex.DecodeString(words[1]))))
		case "read":
			end, part := must(hex.DecodeString(words[1])), make([]byte, 1<<16)
			for all := []byte{}; !bytes.HasSuffix(all, end); {
				all = append(all, part[:must(stream.Read(part))]...)
			}
		case "fetch":
			url, body := "https://"+address+words[1], make([]byte, must(strconv.Atoi(words[2])))
			request := must(http.NewRequest("GET", url, nil))
			if len(body) > 0 {
				request = must(http.NewRequest("POST", url, bytes.NewReader(body)))
			}
			must(io.Copy(io.Discard, must(web.Do(request)).Body))
		case "pause":
			time.Sleep(must(time.ParseDuration(words[1] + "ms")))
		case "alert":
			web.CloseIdleConnections()
			if stream != nil {
				stream.Close()
			}
		}
	}
}
