"""A job that knows nothing of mr-elm, to test the cluster itself."""

from mrjob.job import MRJob


class MRCountWords(MRJob):
    def mapper(self, _, line):
        if line == "fail":
            raise ValueError("the task's own message")
        for word in line.split():
            self.increment_counter("test", "words")
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)


if __name__ == "__main__":
    MRCountWords.run()
