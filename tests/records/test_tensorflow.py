import pytest

from pretrain_ops.containers.tfrecord.encode import Encoder
from tests.records.tables import by_name, decoded, random_table


@pytest.fixture(scope="module")
def tf():
    import tensorflow  # Here, so that collecting the tests stays quick.

    return tensorflow


@pytest.mark.parametrize("seed", range(10))
def test_tensorflow_reads_what_is_encoded(tf, tmp_path, seed):
    schema, rows = random_table(seed)
    (tmp_path / "records").write_bytes(Encoder(schema).encode(rows))
    shapes = {feature.name: tf.io.FixedLenFeature([feature.length], tf.int64) for feature in schema}
    parsed = [tf.io.parse_single_example(each, shapes) for each in tf.data.TFRecordDataset(str(tmp_path / "records"))]
    found = [{name: values.numpy().tolist() for name, values in each.items()} for each in parsed]
    assert found == [by_name(schema, row) for row in rows]


@pytest.mark.parametrize("seed", range(10))
def test_what_tensorflow_writes_is_decoded(tf, tmp_path, seed):
    schema, rows = random_table(seed)
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        for row in rows:
            lists = {name: {"int64_list": {"value": values}} for name, values in by_name(schema, row).items()}
            writer.write(tf.train.Example(features={"feature": lists}).SerializeToString())
    assert decoded((tmp_path / "records").read_bytes(), schema) == rows.tolist()
