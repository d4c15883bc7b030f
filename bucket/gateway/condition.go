package gateway

// conditionalWrites lets If-Match and If-None-Match through on the changes that S3 has them for.
const conditionalWrites = false
