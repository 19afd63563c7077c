// A grpc-go server, with a plaintext port and a TLS port. It prints a JSON line for each call.
//
// Every method takes a BytesValue. Echo returns it, Fail ends with INTERNAL after its message,
// and any other method is UNIMPLEMENTED.
//
// Usage: server PORT TLS_PORT CERTIFICATE KEY
package main

import (
	"encoding/json"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func main() {
	secure, err := credentials.NewServerTLSFromFile(os.Args[3], os.Args[4])
	if err != nil {
		log.Fatal(err)
	}
	plain := listen(os.Args[1])
	go serve(plain)
	serve(listen(os.Args[2]), grpc.Creds(secure))
}

func listen(port string) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func serve(listener net.Listener, options ...grpc.ServerOption) {
	server := grpc.NewServer(options...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Peer",
		Streams: []grpc.StreamDesc{
			{StreamName: "Echo", Handler: echo},
			{StreamName: "Fail", Handler: fail},
		},
	}, nil)
	log.Fatal(server.Serve(listener))
}

func echo(_ any, stream grpc.ServerStream) error {
	var message wrapperspb.BytesValue
	if err := stream.RecvMsg(&message); err != nil {
		return err
	}
	client, _ := peer.FromContext(stream.Context())
	secure, _ := client.AuthInfo.(credentials.TLSInfo)
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"client":      client.Addr.String(),
		"alpn":        secure.State.NegotiatedProtocol,
		"resumed":     secure.State.DidResume,
		"value_bytes": len(message.Value),
	})
	return stream.SendMsg(&message)
}

func fail(_ any, stream grpc.ServerStream) error {
	if err := echo(nil, stream); err != nil {
		return err
	}
	return status.Error(codes.Internal, "it broke, 100%")
}
