"""The limits on inputs. docs/inputs.md lists them for users."""

MAX_RECORDING_HOURS = 12
MAX_TABLE_BYTES = 4 << 30
MAX_LINE_BYTES = 16 << 20  # a spk2utt line holds all of a speaker's utterances
MAX_ID_BYTES = 1000
MAX_COMPONENTS = 8192
MAX_FEATURE_DIM = 512
MAX_EMBEDDING_DIM = 8192
MAX_PLDA_DIM = 1024
MAX_MODEL_BYTES = 2 << 30  # of an ONNX file: protobuf's own limit
MAX_RANK = 1000
MAX_CANDIDATES_LISTED = 1000  # for each probe of a search
MAX_AGE = 120
MAX_SAMPLE_RATE = 768_000
LOWEST_RATE = 8000  # in Hz, of audio for a neural model or for the measures of quality
MAX_PIPE_BYTES = 4 << 30  # what a command in wav.scp may write
MAX_MANIFEST_ROWS = 5_000_000
MAX_JSON_KEYS = 1000  # distinct keys in a manifest of JSON lines
MAX_CASE_RECORDINGS = 20
MAX_CASE_ROWS = 5000
MAX_CASE_HOURS = 4  # of the audio chosen, on both sides together
MAX_GZIP_EXPANSION = 200  # a gzipped table's unpacked size, divided by its size on disk
MAX_WORKBOOK_BYTES = 512 << 20  # unpacked
MAX_WORKBOOK_CELLS = 20_000_000
MAX_NPZ_EXPANSION = 100  # an .npz file's unpacked size, divided by its size on disk
LARGEST_VALUE = 1e12  # squares and their sums must fit a float32
