// The module `dist/io/file_system` of tfjs-node, which programs import by path.
export { fileSystem, NodeFileSystem, nodeFileSystemRouter } from '../node/io/file-system';
