import threading

from shardmill.storage.local import LocalStore


def test_a_large_folder_is_deleted_where_no_thread_can_start(tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    (folder := tmp_path / "scratch").mkdir()
    for number in range(100):
        (folder / str(number)).touch()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    LocalStore().delete_tree(str(folder))
    assert not folder.exists()
