# Run jobs in eng/ml and below, and read their logs.
namespace "eng/ml" {
  policy = "write"
}
