// Package sigv4 checks and makes the signatures of S3 requests. It knows neither where secrets come from nor where a
// request goes next, and the time is always an argument.
//
// To check a request:
//
//  1. ParseTarget decodes its path and query.
//  2. ParseCredential says which key it claims to be signed with. The caller looks up that key's secret.
//  3. Credential.Verify checks the signature, and Verified.CheckTime its age.
//  4. If the body is in aws-chunks, Verified.OpenChunks checks each chunk and the trailer as they are read.
//
// A URL that is presigned with version 2 takes ParseV2 and V2URL.Verify in place of steps 2 and 3.
//
// To sign a request, fill in a CanonicalRequest and give it to Signer.Authorization.
//
// The AWS SDK's signer is not used. It cannot verify a request that signs user-agent or a content-length of 0, it has no
// signed chunks, and it collapses the spaces in a header's value, which Garage does not.
package sigv4
