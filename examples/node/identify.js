// A client generated from the proto as it starts.
//   npm install && MSDGR_API_KEY=KEY node identify.js PHOTO [GALLERY] [HOST:PORT]

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [photo, gallery = "default", address = "127.0.0.1:50051"] = process.argv.slice(2);
const proto = fileURLToPath(new URL("../../proto/msdgr/v1/matcher.proto", import.meta.url));
const { Matcher } = grpc.loadPackageDefinition(loadSync(proto, { keepCase: true })).msdgr.v1;

const client = new Matcher(address, grpc.credentials.createInsecure());
const key = new grpc.Metadata();
key.set("authorization", `Bearer ${process.env.MSDGR_API_KEY}`);
const request = { image: readFileSync(photo), gallery, explain: false };

client.Identify(request, key, { deadline: Date.now() + 30_000 }, (error, answer) => {
  client.close();
  if (error) console.error(error.details);
  else console.log(answer.match ? answer.subject_id : "no match");
  process.exitCode = error ? 2 : answer.match ? 0 : 1;
});
